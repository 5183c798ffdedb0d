"""Grid Engine's numbers, sizes, times and XML text. What cannot be read is None."""

import re
from contextlib import suppress
from datetime import datetime, timedelta, timezone
from functools import lru_cache

from oartui.model.times import from_epoch

QUERY_ENV = {"TZ": "UTC", "LC_ALL": "C", "SGE_LONG_QNAMES": None, "SGE_DEBUG_LEVEL": None}

_AMOUNT = r"([0-9]{1,15}(?:\.[0-9]*)?)"
_SIZE = re.compile(_AMOUNT + "([kmgtKMGT]?)B?")
_SECONDS = re.compile(_AMOUNT + "s?")
_CLOCK = re.compile(r"([0-9]{0,6}):([0-9]{0,6}):([0-9]{0,9})")
_ENTITY = re.compile(r"&(amp|lt|gt|quot|apos|#x[0-9a-fA-F]{1,4}|#[0-9]{1,5});")
_ENTITIES = {"amp": "&", "lt": "<", "gt": ">", "quot": '"', "apos": "'"}
_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
_TIME = r"(?P<time>\d\d:\d\d:\d\d)"
_DATES = (
    re.compile(rf"(?P<year>\d{{4}})-(?P<month>\d\d)-(?P<day>\d\d)[T ]{_TIME}"),
    re.compile(rf"\w{{3}} (?P<month>\w{{3}}) +(?P<day>\d\d?) {_TIME} (?P<year>\d{{4}})"),
    re.compile(rf"(?P<month>\d\d)/(?P<day>\d\d)/(?P<year>\d{{4}}) {_TIME}"),
)
_LONGEST_SECONDS = 10**10


def whole(text: str | None) -> int | None:
    return int(text) if text and text.isascii() and text.isdigit() and len(text) < 19 else None


def size(text: str | None) -> int | None:
    """Capitals count in 1,024s and small letters in 1,000s."""
    match = _SIZE.fullmatch(text or "")
    if match is None:
        return None
    base = 1000 if match[2].islower() else 1024
    return round(float(match[1]) * int(base ** " kmgt".index(match[2].lower() or " ")))


def size_text(amount: int) -> str:
    unit = next((power for power in (3, 2, 1) if amount % 1024**power == 0), 0)
    return f"{amount // 1024**unit}{' KMG'[unit]}".strip()


@lru_cache(maxsize=1024)
def duration(text: str | None) -> timedelta | None:
    """Seconds, or `H:M:S` where any part may be empty."""
    if match := _CLOCK.fullmatch(text or ""):
        hours, minutes, seconds = (int(part or 0) for part in match.groups())
        return timedelta(hours=hours, minutes=minutes, seconds=seconds)
    match = _SECONDS.fullmatch(text or "")
    return timedelta(seconds=float(match[1])) if match and float(match[1]) < _LONGEST_SECONDS else None


@lru_cache(maxsize=8192)
def date(text: str | None) -> datetime | None:
    """A time in any variant's layout, printed under `QUERY_ENV`."""
    for pattern in _DATES if text else ():
        if match := pattern.match(text or ""):
            with suppress(ValueError):
                month = _MONTHS.index(match["month"]) + 1 if match["month"].isalpha() else int(match["month"])
                hour, minute, second = map(int, match["time"].split(":"))
                moment = datetime(int(match["year"]), month, int(match["day"]), hour, minute, second, 0, timezone.utc)
                return moment if 1970 < moment.year < 3000 else None
    return None


def epoch(text: str | None) -> datetime | None:
    """Seconds, or the milliseconds and microseconds of later variants. 0 means never."""
    count = whole(text)
    while count and count >= _LONGEST_SECONDS:
        count //= 1000
    return from_epoch(count) if count else None


def unescaped(text: str) -> str:
    """Son of Grid Engine misspells one entity."""
    return _ENTITY.sub(_character, text.replace("%lt;", "&lt;")) if ";" in text else text


def _character(match: re.Match[str]) -> str:
    name = match[1]
    return _ENTITIES.get(name) or chr(int(name[2:], 16) if name[1] == "x" else int(name[1:]))
