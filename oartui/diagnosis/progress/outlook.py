"""Whether a running job will finish in time."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from oartui.diagnosis.insight import Insight
from oartui.model.job import Job
from oartui.model.wording import long_duration

SILENT_AFTER = timedelta(minutes=5)
CLOSE_SHARE = 0.1


@dataclass(frozen=True, slots=True)
class Forecast:
    share: float
    needs: timedelta
    fits: bool | None
    """Whether the job will finish within its walltime, or None if it has no walltime."""
    is_one_step: bool


@dataclass(frozen=True, slots=True)
class Outlook:
    sentence: str
    is_worrying: bool = False
    """Whether the job's walltime may not be enough."""


def silence_of(job: Job, insight: Insight, now: datetime) -> timedelta:
    silence = timedelta(seconds=max(now.timestamp() - (insight.last_output or now.timestamp()), 0))
    return min(silence, job.elapsed_at(now) or silence)


def forecast(job: Job, insight: Insight, now: datetime) -> Forecast | None:
    """Forecast the time that the whole job needs, or that one step needs if that step alone will not fit."""
    progress = insight.progress
    silence = silence_of(job, insight, now)
    # A bar that has stood still for longer than its own estimate can no longer be trusted.
    if progress is None or progress.needs is None or progress.needs <= silence:
        return None
    needs = progress.needs - silence
    left = job.time_left(now)
    fits = None if left is None else needs <= left
    if progress.is_one_step and fits is not False:
        return None
    return Forecast(progress.share, needs, fits, progress.is_one_step)


def outlook(job: Job, insight: Insight, now: datetime) -> Outlook:
    left = job.time_left(now)
    silence = silence_of(job, insight, now)
    silent = f" Its log has been silent for {long_duration(silence)}." if silence >= SILENT_AFTER else ""
    ends = None if left is None else f"its walltime ends in {long_duration(left, seconds=False)}"
    if ahead := forecast(job, insight, now):
        subject = "this step alone" if ahead.is_one_step else "this"
        about = f"about {long_duration(ahead.needs)}" if ahead.needs >= timedelta(minutes=1) else "under a minute"
        sentence = f"At {int(ahead.share * 100)}%, {subject} needs {about} more" + (f"; {ends}." if ends else ".")
        return Outlook(sentence + silent, ahead.fits is False)
    if left is not None and job.walltime and left <= job.walltime * CLOSE_SHARE:
        return Outlook(f"Close to its limit: {ends}.{silent}", is_worrying=True)
    return Outlook((f"Running; {ends}." if ends else "Running.") + silent)


def about_more_time(can_extend: bool, extend_with: str) -> str:
    if can_extend:
        return extend_with
    return "It cannot be extended here: have it save its state, or submit it again with more time."
