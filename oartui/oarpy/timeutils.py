"""Aware datetimes."""

import time
from datetime import datetime, timedelta, timezone, tzinfo


class _Local(tzinfo):
    """The system's zone, summer time included."""

    def _local(self, moment: datetime | None) -> datetime:
        return datetime.now().astimezone() if moment is None else moment.replace(tzinfo=None).astimezone()

    def utcoffset(self, moment: datetime | None) -> timedelta | None:
        return self._local(moment).utcoffset()

    def dst(self, moment: datetime | None) -> timedelta:
        is_summer = time.localtime(self._local(moment).timestamp()).tm_isdst > 0
        return timedelta(seconds=time.timezone - time.altzone) if is_summer else timedelta(0)

    def tzname(self, moment: datetime | None) -> str | None:
        return self._local(moment).tzname()

    def fromutc(self, moment: datetime) -> datetime:
        stamp = moment.replace(tzinfo=timezone.utc, microsecond=0).timestamp()
        local = datetime.fromtimestamp(stamp)  # noqa: DTZ006  (only this form tells the two 2:30s of autumn apart)
        return local.replace(microsecond=moment.microsecond, tzinfo=self)

    def __repr__(self) -> str:
        return "tzlocal()"


tzlocal: tzinfo = _Local()
tzutc: tzinfo = timezone.utc
epoch = datetime(1970, 1, 1, tzinfo=tzutc)


def now(tz: tzinfo = tzlocal) -> datetime:
    """The present, in that zone."""
    return datetime.now(tz)


def fromtimestamp(stamp: float, tz: tzinfo = tzlocal) -> datetime:
    """Unix seconds as a time in that zone."""
    return datetime.fromtimestamp(stamp, tz)


def totimestamp(dt: datetime) -> int:
    """Unix seconds, rounded. A time without a zone is local."""
    return round(dt.timestamp())


def add(dt: datetime, **kwargs: float) -> datetime:
    """The time moved by an amount that is given in the keywords of `timedelta`."""
    return dt + timedelta(**kwargs)


def astimezone(dt: datetime, tz: tzinfo) -> datetime:
    """The same instant in that zone. A time without a zone is local."""
    return dt.astimezone(tz)
