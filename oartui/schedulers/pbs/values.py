"""Ids, numbers, sizes and times as this family writes them. What cannot be read is None."""

import re
from datetime import datetime, timedelta, timezone
from functools import lru_cache

from oartui.model.times import from_epoch

_NUMBER = r"(?:0|[1-9][0-9]{0,17})"
_SERVER = r"(?:\.[A-Za-z0-9][A-Za-z0-9_.-]{0,254})?"
JOB_ID = re.compile(rf"{_NUMBER}(?:\[{_NUMBER}?\])?{_SERVER}")
MOAB_ID = re.compile(rf"(?:[A-Za-z][A-Za-z0-9_-]{{0,63}}\.)?{_NUMBER}(?:\[{_NUMBER}\])?{_SERVER}")

_SIZE = re.compile(r"([0-9]{1,18})([kmgtp]?)([bw]?)", re.ASCII | re.IGNORECASE)
_DURATION = re.compile(r"(?:[0-9]{1,6}:){0,3}[0-9]{1,9}(?:\.[0-9]+)?")
_CTIME = re.compile(r"\w{3} (\w{3}) +(\d\d?) (\d\d):(\d\d):(\d\d) (\d{4})", re.ASCII)
_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")


def task_index(job_id: str) -> int | None:
    return count(job_id.partition("[")[2].partition("]")[0]) if "[" in job_id else None


def with_index(job_id: str, index: int | str) -> str:
    """Another task of the same array. With "" it is the array, as PBS Pro and Torque name it."""
    head, _, tail = job_id.partition("[")
    return f"{head}[{index}]{tail.partition(']')[2]}"


def shortened(job_id: str, server: str) -> str:
    """`12` for `12.srv` on srv. A job that came from another server keeps its suffix, since `12` is another job."""
    number, _, origin = job_id.partition(".")
    return number if origin.partition(".")[0] == server.partition(".")[0] else job_id


def count(text: str | None) -> int | None:
    return int(text) if text and len(text) < 19 and text.isascii() and text.isdigit() else None


@lru_cache(maxsize=1024)
def size(text: str | None) -> int | None:
    match = _SIZE.fullmatch(text or "")
    if match is None:
        return None
    return int(match[1]) * (8 if match[3].lower() == "w" else 1) << 10 * " kmgtp".index(match[2].lower() or " ")


def size_text(amount: int) -> str:
    return f"{amount >> 30}gb" if amount % (1 << 30) == 0 else f"{-(-amount >> 20)}mb"


@lru_cache(maxsize=1024)
def duration(text: str | None) -> timedelta | None:
    """`[[[D:]H:]M:]S`."""
    if not text or not _DURATION.fullmatch(text):
        return None
    parts = reversed(text.partition(".")[0].split(":"))
    return timedelta(seconds=sum(int(part) * unit for part, unit in zip(parts, (1, 60, 3600, 86400), strict=False)))


@lru_cache(maxsize=1024)
def moment(text: str | None) -> datetime | None:
    """Epoch seconds, where 0 means never, or a date as C prints it in UTC."""
    if seconds := count(text):
        return from_epoch(seconds) if seconds < 1 << 34 else None
    if match := _CTIME.fullmatch(text or ""):
        day, hour, minute, second, year = map(int, match.groups()[1:])
        try:
            return datetime(year, _MONTHS.index(match[1]) + 1, day, hour, minute, second, tzinfo=timezone.utc)
        except ValueError:
            pass
    return None
