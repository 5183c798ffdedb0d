"""A job's log as text, up to now or until the job ends."""

import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import datetime

from oartui.cluster.pace import Pace
from oartui.logs.absence import may_still_grow, why_no_path, why_unreadable
from oartui.logs.finder import LogFinder
from oartui.logs.stream import LogStream
from oartui.model.cause import NEVER_RAN
from oartui.model.errors import RefusedError, SchedulerError
from oartui.model.job import WAITING, Job
from oartui.schedulers.lookup import Lookup


def log_pieces(
    lookup: Lookup,
    finder: LogFinder,
    job: Job,
    stderr: bool,
    lines: int | None,
    follow: bool,
    warn: Callable[[str], None],
) -> Iterator[str]:
    """Bytes that are not UTF-8 come as surrogates."""
    scheduler = lookup.scheduler
    pause = Pace.of(scheduler).allowed(scheduler.poll_seconds)
    stream: LogStream | None = None
    asked_at = time.monotonic()
    has_warned = False
    while True:
        is_last_look = not follow or (job.finished and not _may_still_come(job, stream, scheduler.now()))
        found = finder.find(job, job.stderr if stderr else job.stdout)
        path = found.path
        if found.problem and path is None:
            raise RefusedError(found.problem)
        if found.problem and not has_warned:
            warn(found.problem)
            has_warned = True
        if path is not None:
            stream = stream or LogStream(scheduler.transport, path, lines)
            stream.move_to(path)
            try:
                yield from stream.read_new(is_last_look)
            except OSError as error:
                if is_last_look or not isinstance(error, FileNotFoundError | BlockingIOError):
                    raise RefusedError(f"{why_unreadable(job, error, stream.was_seen)} ({path})") from None
        elif is_last_look or job.state not in WAITING:
            raise RefusedError(why_no_path(job))
        if is_last_look:
            return
        if stream is None or not stream.was_seen:
            lines = None  # all that a file holds is new, if it appears after we began to look
            stream = None
        time.sleep(0.25)
        if not job.finished and time.monotonic() - asked_at >= pause:
            with suppress(SchedulerError):  # the log is still worth following
                job = lookup.details([job.id], {job.id: job}).get(job.id, job)
            asked_at = time.monotonic()


def _may_still_come(job: Job, stream: LogStream | None, now: datetime) -> bool:
    if job.ended is None or job.started is None or not (job.stdout or job.stderr) or (stream and stream.was_seen):
        return False
    return job.cause not in NEVER_RAN and may_still_grow(job, now)
