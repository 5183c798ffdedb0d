"""What is kept of the user's own jobs, which these schedulers often forget as soon as they end."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from datetime import datetime
from typing import Any

from oartui.model.job import Job, State, vanished
from oartui.model.times import from_epoch
from oartui.schedulers.pbs.log_paths import TASK_MARK
from oartui.schedulers.pbs.values import task_index
from oartui.store.notes import Notes

_PLAIN = ("name", "queue", "workdir")
_LOGS = ("stdout", "stderr")
_LONGEST_ARRAY_SECONDS = 60 * 86400


def noted_time(memory: Notes[Mapping[str, Any]], job: Job) -> datetime | None:
    """The time that the job's entry is under. A task may date from its own start, long after its array's submission."""
    noted = memory.recall(job.array_id, None).get("submitted") if job.array_id else None
    if noted and job.submitted and 0 <= job.submitted.timestamp() - noted < _LONGEST_ARRAY_SECONDS:
        return from_epoch(noted)
    return job.submitted


def keep(memory: Notes[Mapping[str, Any]], jobs: Iterable[Job]) -> None:
    """One entry for each job or array."""
    groups: dict[str, list[Job]] = {}
    for job in jobs:
        groups.setdefault(job.array_id or job.id, []).append(job)
    for key, members in groups.items():
        first = members[0]
        submitted = noted_time(memory, first)
        if submitted is None:
            continue
        values = {name: getattr(first, name) for name in _PLAIN} | log_patterns(first)
        values["submitted"] = submitted.timestamp()
        if indexes := [index for job in members if (index := task_index(job.id)) is not None]:
            indexes += memory.recall(key, submitted).get("span", [])
            values["span"] = [min(indexes), max(indexes)]
        memory.keep(key, submitted, {name: value for name, value in values.items() if value})
    memory.save()


def log_patterns(job: Job) -> dict[str, str]:
    """The job's log paths. For a task, what they say about its siblings' too, if anything."""
    paths = {name: path for name in _LOGS if (path := getattr(job, name))}
    index = task_index(job.id)
    if index is None:
        return paths
    own_number = re.compile(rf"(?<=[.-]){index}$|(?<=\[){index}(?=\])")
    return {name: own_number.sub(TASK_MARK, path) for name, path in paths.items() if own_number.search(path)}


def completed(job: Job, kept: Mapping[str, Any]) -> Job:
    """The job with what the scheduler does not say."""
    index = task_index(job.id)
    missing = {
        name: kept[name].replace(TASK_MARK, str(index)) if name in _LOGS else kept[name]
        for name in (*_PLAIN, *_LOGS, "command")
        if name in kept and getattr(job, name) is None
    }
    if index and index <= len(kept.get("renumbered", ())):
        missing["array_index"] = kept["renumbered"][index - 1]
    return replace(job, **missing) if missing else job


def forgotten(memory: Notes[Mapping[str, Any]], job_id: str, array_id: str | None, user: str) -> Job | None:
    """A job that was seen once and that the scheduler no longer knows."""
    kept, index = memory.recall(array_id or job_id, None), task_index(job_id)
    first, last = kept.get("span", (None, None))
    if (
        "submitted" not in kept
        or (index is None) != (first is None)
        or (index is not None and not first <= index <= last)
    ):
        return None
    submitted = from_epoch(kept["submitted"])
    job = Job(job_id, State.UNKNOWN, user=user, array_id=array_id, array_index=index, submitted=submitted, raw={})
    return vanished(completed(job, kept))
