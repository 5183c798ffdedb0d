"""Slurm's notations for times, sizes, hosts, task numbers and GPUs. What cannot be read is None."""

import re
from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta
from functools import lru_cache
from itertools import groupby, product

from oartui.model.times import from_epoch

ABSENT = frozenset({"", "N/A", "n/a", "(null)", "None", "Unknown", "None assigned"})
_DURATION = re.compile(r"(?:([0-9]{1,5})-)?([0-9]{1,8})(?::([0-9]{1,8}))?(?::([0-9]{1,8}))?(\.[0-9]+)?")
_SIZE = re.compile(r"([0-9]{1,18}(?:\.[0-9]+)?)(?:([KMGTP])B?)?", re.IGNORECASE)
_SPAN = re.compile(r"([0-9]{1,7})(?:-([0-9]{1,7})(?::([1-9][0-9]{0,6}))?)?")
_HOST_GROUP = re.compile(r"(?:[^,\[]|\[[^\]]*\])+")
_GPUS = re.compile(r"(?:gres[:/])?gpu(?::(?![0-9]+$)([^:=]+))?(?:[:=]([0-9]{1,9}))?")
_MOST_HOSTS = 200_000


def given(text: str) -> str | None:
    return None if text in ABSENT else text


def number(text: str | None) -> int | None:
    return int(text) if text and text.isascii() and text.isdigit() and len(text) < 12 else None


@lru_cache(4096)
def moment(text: str) -> datetime | None:
    seconds = number(text)
    return from_epoch(seconds) if seconds else None


@lru_cache(4096)
def duration(text: str) -> timedelta | None:
    """`M`, `M:S`, `H:M:S` or `D-H[:M[:S]]`."""
    match = _DURATION.fullmatch(text)
    if match is None:
        return None
    units = (3600, 60, 1) if match[1] or match[4] else (60, 1, 0)
    seconds = sum(int(amount or 0) * unit for amount, unit in zip(match.groups()[1:4], units, strict=True))
    return timedelta(days=int(match[1] or 0), seconds=seconds + float(match[5] or 0))


def size(text: str, default_unit: str = "M") -> int | None:
    match = _SIZE.fullmatch(text)
    return int(float(match[1]) * (1 << 10 * "BKMGTP".index((match[2] or default_unit).upper()))) if match else None


def amounts(text: str) -> dict[str, str]:
    """Trackable resources, such as `cpu=2,mem=1G`."""
    return {name: value for name, _, value in (item.partition("=") for item in text.split(","))}


def gpus(item: str) -> tuple[str | None, int] | None:
    """The type and the count in one generic resource, if it is GPUs."""
    match = _GPUS.fullmatch(item)
    return (match[1], int(match[2] or 1)) if match else None


def gpu_count(text: str) -> int:
    found = [kind for kind in map(gpus, text.split(",")) if kind]
    untyped = [count for kind, count in found if kind is None]  # where there are both, this is the sum of the others
    return sum(untyped or (count for _, count in found))


@lru_cache(4096)
def hosts(text: str) -> tuple[str, ...]:
    """`node[01-03],r[1-2]n[5,7]`, one by one."""
    names: list[str] = []
    for group in _HOST_GROUP.findall(given(text) or ""):
        pieces = re.split(r"\[([^\]]*)\]", group)
        for parts in product(*(_padded(piece) if place % 2 else [piece] for place, piece in enumerate(pieces))):
            names.append("".join(parts))
            if len(names) > _MOST_HOSTS:
                return ()
    return tuple(names)


def _padded(text: str) -> list[str]:
    return [f"{n:0{len(span.partition('-')[0])}}" for span in text.split(",") for n in task_numbers(span) or ()]


def task_numbers(text: str) -> Sequence[int] | None:
    """`1,4-6,10-30:5%2`, ascending."""
    runs = []
    for span in text.partition("%")[0].split(","):
        match = _SPAN.fullmatch(span)
        if match is None:
            return None
        runs.append(range(int(match[1]), int(match[2] or match[1]) + 1, int(match[3] or 1)))
    return (runs[0] if len(runs) == 1 else sorted(set().union(*runs))) or None


def spans(numbers: Iterable[int]) -> str:
    """Without steps or a throttle, which scancel and scontrol refuse."""
    runs = ([n for _, n in run] for _, run in groupby(enumerate(sorted(numbers)), lambda pair: pair[1] - pair[0]))
    return ",".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)
