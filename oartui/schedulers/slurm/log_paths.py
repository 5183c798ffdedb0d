"""From a log pattern to the file that Slurm writes. Slurm's own commands leave it unexpanded or get it wrong."""

import re
from collections.abc import Callable
from functools import lru_cache

from oartui.schedulers.slurm.records import Record
from oartui.schedulers.slurm.values import given

NOT_A_TASK = "4294967294"
_PLACEHOLDER = re.compile(r"%%|%([0-9]{0,9})([AabJjNnrSstux])")
_NUMBERS = "AabJjnrt"
_WIDEST = 10


def default_pattern(is_task: bool) -> str:
    """Relative, since a % in the job's folder is expanded only in a path that the user chose."""
    return "slurm-%A_%a.out" if is_task else "slurm-%j.out"


def patterns_of(record: Record) -> tuple[str, str]:
    """Before 24.05, squeue names the default log after the job's number, which is wrong for a task."""
    default = default_pattern("_" in record.id)
    folder = record.workdir.rstrip("/")
    spellings = (f"{folder}/slurm-{record.raw_id}.out", f"{folder}/{default}")
    stdout = given(record.stdout) or default
    stderr = given(record.stderr) or stdout
    return default if stdout in spellings else stdout, default if stderr in spellings else stderr


def has_placeholder(pattern: str) -> bool:
    return any(match[2] for match in _PLACEHOLDER.finditer(pattern))


@lru_cache(1024)
def _pieces(pattern: str) -> tuple[str, tuple[tuple[int, str, str], ...]]:
    """The text before the first placeholder, then the width, the letter and the following text of each."""
    if "\\" in pattern:  # turns expansion off
        return re.sub(r"\\(.?)", r"\1", pattern, flags=re.DOTALL), ()
    start, *rest = _PLACEHOLDER.split(pattern)
    return start, tuple(
        (min(int(width), _WIDEST) if width and letter in _NUMBERS else 0, letter, text)
        for width, letter, text in zip(rest[::3], rest[1::3], rest[2::3], strict=True)
    )


def expand(pattern: str, value_of: Callable[[str], str | None]) -> str | None:
    """None if it takes a value that is not known, such as the number of a task that has not started."""
    path, pieces = _pieces(pattern)
    for width, letter, text in pieces:
        value = value_of(letter) if letter else "%"
        if value is None:
            return None
        path += value.zfill(width) + text
    return path


def log_path(pattern: str | None, workdir: str, value_of: Callable[[str], str | None]) -> str | None:
    path = pattern and expand(pattern, value_of)
    if not path or path[0] == "/":
        return path or None
    return f"{workdir.rstrip('/')}/{path}" if workdir.startswith("/") else None
