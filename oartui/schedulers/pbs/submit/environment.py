"""The variables that a job took from its user's shell, by -V or by a -v without a value."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from oartui.transport.base import Transport

_MOST_RESTORED_CHARACTERS = 4000
_OF_ONE_LOGIN = re.compile(
    r"(?:PBS|SSH|XDG|DBUS|TMUX|TERM|BASH_FUNC|VSCODE|KRB5|OARTUI|HIST|LC_TERMINAL).*"
    r"|_|PWD|OLDPWD|SHLVL|DISPLAY|XAUTHORITY|STY|WINDOW|WINDOWID|COLUMNS|LINES|COLORTERM|LS_COLORS|PS[1-4]|HOSTNAME"
)
_SECRET = re.compile(r"TOKEN|SECRET|PASSW|KEY|CREDENTIAL|AUTH", re.IGNORECASE)
_UNWRITABLE = re.compile(r"""['"\\\n]""")


class Restored(NamedTuple):
    entries: dict[str, str]
    """By name, what -v must say for the job to get its earlier value."""
    lost: list[str]


def restore(names: list[str], takes_all: bool, then: Mapping[str, str], transport: Transport) -> Restored:
    """For those that now have another value. A secret is never put on a command line, where others can read it."""
    now = _present(transport)
    others = [name for name in then if takes_all and not _OF_ONE_LOGIN.fullmatch(name)]
    changed = [name for name in dict.fromkeys([*names, *others]) if then.get(name, "") != now.get(name, "")]
    values = {name: then.get(name, "") for name in changed if not _SECRET.search(name)}
    entries = {name: _entry(name, value) for name, value in values.items() if not _UNWRITABLE.search(value)}
    if sum(map(len, entries.values())) > _MOST_RESTORED_CHARACTERS:
        entries = {}
    return Restored(entries=entries, lost=[name for name in changed if name not in entries])


def _entry(name: str, value: str) -> str:
    return f"{name}='{value}'" if "," in value else f"{name}={value}"


def _present(transport: Transport) -> dict[str, str]:
    """What qsub would get."""
    entries = transport.run(("env", "-0")).stdout.split("\0")
    return dict(entry.partition("=")[::2] for entry in entries)
