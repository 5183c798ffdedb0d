"""A job in words, for the detail pane and for `oartui show`."""

from collections.abc import Mapping
from datetime import datetime, timedelta

import humanize

from oartui.diagnosis.waiting import reason_of
from oartui.model.exits import describe_exit
from oartui.model.job import Job, State
from oartui.model.wording import counted, host_ranges, long_duration, short_time


def headline(job: Job, jobs: Mapping[str, Job], now: datetime) -> str:
    """One sentence on where the job stands."""
    if job.finished and not job.detailed:
        return "Ended; asking how…"
    reason = reason_of(job, jobs)
    if job.state is State.RUNNING and not reason:
        left = job.time_left(now)
        return "Running." if left is None else f"Running; its walltime ends in {long_duration(left, False)}."
    if job.state is State.PENDING and job.expected_start and job.expected_start > now:
        reason = f"{reason + '; ' if reason else ''}expected to start at {short_time(job.expected_start, now)}"
    if job.state is State.UNKNOWN and not job.finished:
        return f"In the state '{job.native_state}', which oartui does not know."
    word = job.state.value.replace("_", " ").capitalize()
    return f"{word}: {reason}." if reason and reason != job.state.value else f"{word}."


def facts(job: Job, jobs: Mapping[str, Job], now: datetime) -> list[tuple[str, str]]:
    """Labelled values, the most wanted first. What is not known is left out."""
    exit_status = describe_exit(job.exit_code, job.signal)
    rows = [
        ("Exit", exit_status if exit_status != job.reason else None),
        ("Rerun as", job.successor),
        ("Time", _time_used(job, now)),
        ("Given", _resources(job) if job.hosts else None),
        ("Asked", job.requested or (None if job.hosts else _resources(job))),
        ("Command", job.command),
        ("Folder", job.workdir),
        ("After", ", ".join(_dependency(job_id, jobs) for job_id in job.depends_on)),
        ("Ended", job.ended and _moment(job.ended, now)),
        ("Started", job.started and _moment(job.started, now) + _waited(job)),
        ("Submitted", job.submitted and _moment(job.submitted, now)),
        ("Used", _usage(job)),
        ("Array", job.array_id and f"task {job.array_index or '?'} of array {job.array_id}"),
        ("Owner", job.user),
        ("Queue", job.queue),
        ("Project", job.project),
        *job.facts,
        ("Stdout", job.stdout),
        ("Stderr", job.stderr),
    ]
    return [(label, value) for label, value in rows if value]


def event_lines(job: Job, now: datetime) -> list[str]:
    return [f"{short_time(event.time, now) if event.time else '?'} {event.kind}: {event.text}" for event in job.events]


def _moment(moment: datetime, now: datetime) -> str:
    # Whole minutes only: text that changes every second is costly on a slow link.
    ago = "just now" if now - moment < timedelta(minutes=1) else humanize.naturaltime(now - moment)
    return f"{short_time(moment, now)}, {ago}"


def _waited(job: Job) -> str:
    if job.submitted is None or job.started is None or job.started < job.submitted:
        return ""
    return f" (waited {long_duration(job.started - job.submitted)})"


def _time_used(job: Job, now: datetime) -> str | None:
    elapsed = job.elapsed_at(now)
    if elapsed is None:
        return (job.walltime and f"{long_duration(job.walltime)} allowed") or None
    used = long_duration(elapsed, seconds=job.finished)
    return f"{used} of {long_duration(job.walltime)}" if job.walltime else used


def _resources(job: Job) -> str:
    amounts = [
        job.total_cores and counted(job.total_cores, "core"),
        job.total_gpus and counted(job.total_gpus, "GPU"),
        job.total_memory and humanize.naturalsize(job.total_memory, binary=True),
    ]
    where = host_ranges(job.hosts) or (job.node_count and counted(job.node_count, "node"))
    return " on ".join(part for part in (", ".join(amount for amount in amounts if amount), where) if part)


def _dependency(job_id: str, jobs: Mapping[str, Job]) -> str:
    other = jobs.get(job_id)
    return f"{job_id} ({other.state})" if other and other.detailed else job_id


def _usage(job: Job) -> str | None:
    if job.usage is None:
        return None
    cpu, memory = job.usage.cpu_time, job.usage.peak_memory
    parts = [
        cpu is not None and f"{long_duration(cpu)} of CPU",
        memory and f"{humanize.naturalsize(memory, binary=True)} of memory at most",
    ]
    return ", ".join(part for part in parts if part)
