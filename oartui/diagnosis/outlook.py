"""What the logs add to the scheduler's word on a job: why it died, or whether it will finish in time."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from oartui.diagnosis.causes import Diagnosis, diagnose
from oartui.diagnosis.progress import Progress, read_progress
from oartui.model.job import Job, LogEnd, State, Usage
from oartui.model.wording import long_duration

SILENT_AFTER = timedelta(minutes=5)
CLOSE_SHARE = 0.1


@dataclass(frozen=True, slots=True)
class Insight:
    diagnosis: Diagnosis | None = None
    progress: Progress | None = None
    last_line: str | None = None
    last_output: float | None = None
    prefers_stderr: bool = False
    usage: Usage | None = None
    usage_at: datetime | None = None
    """When that was asked for."""
    can_extend: bool | None = None
    """Asked only once it matters."""


def gather(job: Job, stdout: LogEnd | None, stderr: LogEnd | None, earlier: Insight | None = None) -> Insight:
    logs = [log for log in (stderr, None if stdout is stderr else stdout) if log]
    errors_only = bool(stderr and stderr.lines) and stderr is not stdout
    if job.finished:
        diagnosis = diagnose(job, logs)
        has_failed = diagnosis is not None and job.state is not State.CANCELLED
        return Insight(diagnosis, prefers_stderr=errors_only and has_failed)
    written = [log for log in logs if log.lines]
    newest = max(written, key=lambda log: log.modified, default=None)
    return Insight(
        progress=read_progress(
            written, job.started.timestamp() if job.started else None, earlier.progress if earlier else None
        ),
        last_line=newest.lines[-1] if newest else None,
        last_output=max((log.modified for log in logs), default=None),
        prefers_stderr=errors_only and not (stdout and stdout.lines),
    )


@dataclass(frozen=True, slots=True)
class Outlook:
    sentence: str
    is_worrying: bool = False
    """Its walltime may not be enough."""


def outlook(job: Job, insight: Insight, now: datetime) -> Outlook:
    """For a running job."""
    left = job.time_left(now)
    progress = insight.progress
    silence = timedelta(seconds=max(now.timestamp() - (insight.last_output or now.timestamp()), 0))
    silence = min(silence, job.elapsed_at(now) or silence)
    silent = f" Its log has been silent for {long_duration(silence)}." if silence >= SILENT_AFTER else ""
    ends = None if left is None else f"its walltime ends in {long_duration(left, seconds=False)}"
    # A bar that has stood still for longer than it said it would need says nothing any more.
    needs = progress.needs - silence if progress and progress.needs and progress.needs > silence else None
    is_late = needs is not None and left is not None and needs > left
    if progress and needs is not None and (is_late or not progress.is_one_step):
        subject = "this step alone" if progress.is_one_step else "this"
        about = f"about {long_duration(needs)}" if needs >= timedelta(minutes=1) else "under a minute"
        sentence = f"At {int(progress.share * 100)}%, {subject} needs {about} more" + (f"; {ends}." if ends else ".")
        return Outlook(sentence + silent, is_late)
    if left is not None and job.walltime and left <= job.walltime * CLOSE_SHARE:
        return Outlook(f"Close to its limit: {ends}.{silent}", is_worrying=True)
    return Outlook((f"Running; {ends}." if ends else "Running.") + silent)


def about_more_time(can_extend: bool, extend_with: str) -> str:
    if can_extend:
        return extend_with
    return "It cannot be extended here: have it save its state, or submit it again with more time."
