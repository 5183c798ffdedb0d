"""The settings: the user's file over the site's."""

import os
import sys
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from oartui.model.errors import InputError
from oartui.model.text import decode_saved_file
from oartui.model.times import parse_duration

FORM_DEFAULTS = ("queue", "project", "nodes", "cores", "gpus", "memory", "walltime", "workdir", "options")
SITE_FILE = Path("/etc/oartui/config.toml")


@dataclass(frozen=True, slots=True)
class Settings:
    scheduler: str | None = None
    ssh: str | None = None
    cluster: str | None = None
    """The profile that is in force."""
    clusters: tuple[str, ...] = ()
    interval: float | None = None
    """Fixes the pause between polls, which otherwise adapts."""
    min_interval: float = 0
    timeout: float = 30
    read_only: bool = False
    theme: str | None = None
    mouse: bool = True
    columns: tuple[str, ...] | None = None
    keys: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    tables: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    """Each scheduler's own settings, by table name."""
    origins: Mapping[str, Path] = field(default_factory=dict)
    """The file that set each dotted key."""

    def error(self, key: str, problem: str) -> InputError:
        """For a fault that only a higher layer can see, such as an unknown column."""
        return _error(self.origins[key], key, problem)


def user_file() -> Path:
    return xdg_folder("XDG_CONFIG_HOME", ".config") / "config.toml"


def xdg_folder(variable: str, default: str) -> Path:
    base = os.environ.get(variable, "")
    return (Path(base) if os.path.isabs(base) else Path(os.path.expanduser("~"), default)) / "oartui"


def choices_hint(word: str, known: Iterable[str]) -> str:
    import difflib  # only errors need it

    known = list(known)
    close = difflib.get_close_matches(word, known, n=1)
    return f"did you mean {close[0]}?" if close else f"the choices are {', '.join(known)}."


def load_settings(
    path: str | os.PathLike[str] | None = None, site_file: Path = SITE_FILE, cluster: str | None = None
) -> Settings:
    """Read the site's file, then `path` or else the user's file, then that cluster's profile from either."""
    found: list[tuple[str | None, str, Any, Path]] = []
    for file, required in ((site_file, False), (Path(path) if path else user_file(), bool(path))):
        content = {key.strip().lower(): value for key, value in _read(file, required).items()}
        profiles = content.pop("clusters", {})
        if not isinstance(profiles, dict) or not all(isinstance(profile, dict) for profile in profiles.values()):
            raise _error(file, "clusters", "expected a table for each cluster, such as [clusters.home].")
        for profile, table in ((None, content), *profiles.items()):
            found += [(profile, key, _checked(file, profile, key, value), file) for key, value in _flatten(table)]
    names = tuple(dict.fromkeys(profile for profile, *_ in found if profile))
    chosen = _chosen_profile(cluster, names, [(value, file) for _, key, value, file in found if key == "cluster"])
    values: dict[str, Any] = {}
    tables: dict[str, dict[str, Any]] = {"keys": {}}
    origins: dict[str, Path] = {}
    for profile, key, value, file in sorted(found, key=lambda entry: entry[0] is not None):
        if profile in (None, chosen):
            table, _, name = key.rpartition(".")
            if key == "min_interval":
                value = max(value, values.get(key, 0))  # a user cannot go below the site's
            (tables.setdefault(table, {}) if table else values)[name] = value
            origins[key] = file
    return Settings(
        **{**values, "cluster": chosen}, clusters=names, keys=tables.pop("keys"), tables=tables, origins=origins
    )


def _checked(file: Path, profile: str | None, key: str, value: object) -> Any:
    place = f"clusters.{profile}.{key}" if profile else key
    check = _words if key.rpartition(".")[0] == "keys" else _CHECKS.get(key)
    if check is None or (profile and key == "cluster"):
        raise _error(file, place, f"no such setting; {choices_hint(key, [*_CHECKS, 'keys.ACTION'])}")
    if key == "ssh" and not profile:  # or it would send the other profiles there too
        raise _error(file, place, "this belongs in a profile, such as [clusters.home].")
    try:
        return check(value)
    except ValueError as expected:
        raise _error(file, place, f"expected {expected}, not {value!r}.") from None


def _chosen_profile(asked: str | None, names: tuple[str, ...], defaults: list[tuple[str, Path]]) -> str | None:
    """An empty name means none, whatever the settings say."""
    name, file = defaults[-1] if asked is None and defaults else (asked, None)
    known = next((known for known in names if known.lower() == (name or "").lower()), None)
    if name and known is None:
        problem = f"no cluster '{name}'; " + (choices_hint(name, names) if names else "the settings name none.")
        raise _error(file, "cluster", f"there is {problem}") if file else InputError(f"There is {problem}")
    return known


def _error(file: Path, key: str, problem: str) -> InputError:
    return InputError(f"{file}: {key}: {problem}")


def _read(file: Path, required: bool) -> dict[str, Any]:
    try:
        text = decode_saved_file(file.read_bytes())
    except OSError as error:
        # Without a way into the folder, as under another user's HOME, there is no telling that a file exists.
        if not required and not os.path.lexists(file):
            return {}
        raise InputError(f"Cannot read the settings in {file}: {error.strerror}.") from None
    # Imported here because most starts have no file to parse.
    if sys.version_info >= (3, 11):
        import tomllib
    else:
        import tomli as tomllib
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{file} is not valid TOML: {error}{_quoted_line(text, str(error))}") from None


def _quoted_line(text: str, message: str) -> str:
    number = message.partition("at line ")[2].partition(",")[0]
    lines = text.strip("\n").split("\n") if not number.isdigit() else text.split("\n")[: int(number)]
    return f': {lines[-1].strip()}\nText needs quotes, as in theme = "light".'


def _flatten(table: Mapping[str, Any], prefix: str = "") -> Iterable[tuple[str, Any]]:
    for key, value in table.items():
        dotted = prefix + key.strip().lower().replace("-", "_")
        if isinstance(value, dict):
            yield from _flatten(value, dotted + ".")
        else:
            yield dotted, value


def _seconds(value: object) -> float:
    if isinstance(value, str):
        duration = parse_duration(value) or parse_duration(value + "s")
        value = duration.total_seconds() if duration else None
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0 < value <= 86400:
        raise ValueError("a number of seconds above 0 and up to 86400")
    return float(value)


def _count(value: object) -> int:
    if isinstance(value, bool) or not isinstance(value, int) or value < 1:
        raise ValueError("a whole number above 0")
    return value


def _flag(value: object) -> bool:
    if not isinstance(value, bool):
        raise ValueError("true or false, without quotes")
    return value


def _word(value: object) -> str:
    if not isinstance(value, str) or not value.strip():
        raise ValueError("a word in quotes")
    return value.strip()


def _words(value: object) -> tuple[str, ...]:
    items = value.replace(",", " ").split() if isinstance(value, str) else value
    if not isinstance(items, list) or not items or not all(isinstance(item, str) and item for item in items):
        raise ValueError('a list of words, such as ["a", "b"]')
    return tuple(item.strip() for item in items)


def _typed(value: object) -> str:
    return str(value) if isinstance(value, int) and not isinstance(value, bool) else _word(value)


def _theme(value: object) -> str:
    if not isinstance(value, str) or value.strip().lower() not in ("dark", "light"):
        raise ValueError('"dark" or "light"')
    return value.strip().lower()


def _events(value: object) -> tuple[str, ...]:
    events = tuple(word.lower() for word in _words(value)) if value != [] else ()
    if not set(events) <= {"start", "end", "fail"}:
        raise ValueError('a list of "start", "end" and "fail"')
    return events


_CHECKS: dict[str, Callable[[object], Any]] = {
    "scheduler": lambda value: _word(value).lower(),
    "ssh": _word,
    "cluster": _word,
    **{f"defaults.{name}": _typed for name in FORM_DEFAULTS},
    "interval": _seconds,
    "min_interval": _seconds,
    "timeout": _seconds,
    "read_only": _flag,
    "theme": _theme,
    "mouse": _flag,
    "columns": lambda value: tuple(word.lower() for word in _words(value)),
    "notify.on": _events,
    "notify.toast": _flag,
    "notify.bell": _flag,
    "notify.command": _word,
    "oar.gpu_level": _word,
    "oar.memory_property": _word,
    "sge.parallel_environment": _word,
    "sge.memory_resource": _word,
    "sge.gpu_resource": _word,
    "shell.slots": _count,
}
