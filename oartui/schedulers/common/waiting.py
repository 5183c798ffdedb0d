"""What the plan says about one waiting job."""

from collections.abc import Iterable
from datetime import datetime, timedelta

from oartui.model.job import Job
from oartui.model.node import Booking
from oartui.model.wording import counted, host_ranges, long_duration, short_time

_JUST_AFTER = timedelta(minutes=3)


def jobs_ahead(count: int, where: str = "") -> list[str]:
    return [f"{counted(count, 'waiting job')} {'is' if count == 1 else 'are'} ahead of it{where}."] if count else []


def runs_into(job: Job, bookings: Iterable[Booking], now: datetime, is_told: bool = False) -> list[str]:
    """The reservation that it is planned right after, or the first in its way if the scheduler says that one is."""
    if job.walltime is None:
        return []
    reserved = (each for each in bookings if each.is_reservation and each.id != job.id and not each.is_running)
    for booking in sorted(reserved, key=lambda each: each.start):
        follows = booking.end and job.expected_start and abs(job.expected_start - booking.end) <= _JUST_AFTER
        if now < booking.start < now + job.walltime and (follows or is_told):
            what = f"the reservation {booking.name or booking.id} of {host_ranges(booking.hosts)}"
            gap = long_duration(booking.start - now, seconds=False)
            return [f"Its walltime runs into {what}, which begins at {short_time(booking.start, now)}, in {gap}."]
    return []
