"""The options of `oarsub`, and those that the user passes on."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from oartui.model.errors import InputError

# Each spelling, and the one that every version takes on the command line.
SPELLINGS = {
    "-l": "-l", "--resource": "-l", "-p": "-p", "--property": "-p", "-q": "-q", "--queue": "-q",
    "-t": "-t", "--type": "-t", "-n": "--name", "--name": "--name", "-d": "-d", "--directory": "-d",
    "-O": "-O", "--stdout": "-O", "-E": "-E", "--stderr": "-E", "-a": "-a", "--anterior": "-a", "--after": "-a",
    "-k": "-k", "--use-job-key": "-k", "-i": "-i", "--import-job-key-from-file": "-i",
    "-e": "-e", "--export-job-key-to-file": "-e", "-s": "-s", "--stagein": "-s",
    **{name: name for name in (
        "--project", "--notify", "--hold", "--checkpoint", "--signal", "--array", "--array-param-file",
        "--stagein-md5sum", "--import-job-key-inline-priv",
    )},
}  # fmt: skip
SWITCHES = ("--hold", "-k")
REPEATABLE = ("-l", "-t", "-a")
_NOT_FOR_BATCH = ("-I", "--interactive", "-C", "--connect", "-J", "--json", "-X", "-Y", "-D")
_FLAG_AND_VALUE = re.compile(r"(--[\w-]+|-\w)(?:[=\s]\s*|(?<=-\w))(.*)", re.DOTALL)
_NEXT_FLAG = re.compile(r"""\s+(?=--?[A-Za-z](?:[^'"]|'[^']*'|"[^"]*")*$)""")


@dataclass(slots=True)
class Options:
    """Arguments for `oarsub` by flag, in order. A switch has the value ""."""

    values: dict[str, list[str]] = field(default_factory=dict)

    def add(self, flag: str, value: str) -> None:
        kept = self.values.get(flag, []) if flag in REPEATABLE else []
        self.values[flag] = kept if value in kept else [*kept, value]

    def last(self, flag: str) -> str | None:
        return self.values[flag][-1] if flag in self.values else None

    def argv(self) -> list[str]:
        words = []
        for flag, values in self.values.items():
            for value in values:
                words += [flag] if flag in SWITCHES else [flag, value]
        return words


def add_extra_options(extras: Sequence[str], options: Options) -> list[str]:
    """Take in the options that we know, so that they replace the script's. Return the others as they are."""
    words: list[str] = []
    for extra in extras:
        words += _NEXT_FLAG.split(extra) if extra.startswith("-") else [extra]
    passed_on: list[str] = []
    script_resources = options.values.pop("-l", None)
    while words:
        word = words.pop(0).strip()
        flag, value = _flag_and_value(word)
        if flag in _NOT_FOR_BATCH:
            raise InputError(f"The option {flag} cannot be used for a batch job.", "options")
        if flag not in SPELLINGS:
            passed_on += [flag, value] if value else [word]
        elif SPELLINGS[flag] in SWITCHES:
            options.add(SPELLINGS[flag], "")
        elif value or words:
            options.add(SPELLINGS[flag], value or words.pop(0))
        else:
            raise InputError(f"The option {flag} lacks its value.", "options")
    if script_resources:
        options.values.setdefault("-l", script_resources)
    return passed_on


def _flag_and_value(word: str) -> tuple[str, str]:
    if match := _FLAG_AND_VALUE.fullmatch(word):
        return match[1], _unquoted(match[2])
    return word, ""


def _unquoted(value: str) -> str:
    is_quoted = len(value) > 1 and value[0] == value[-1] and value[0] in "\"'" and value[0] not in value[1:-1]
    return value[1:-1] if is_quoted else value
