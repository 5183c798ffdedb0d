"""From records to jobs, with what was remembered about them."""

import re
from collections.abc import Callable, Collection, Mapping
from functools import lru_cache
from sys import intern
from typing import Any

from oartui.model.job import ENDINGS, WAITING, Job, State
from oartui.schedulers import interface
from oartui.schedulers.slurm import values
from oartui.schedulers.slurm.log_paths import NOT_A_TASK, log_path, patterns_of
from oartui.schedulers.slurm.records import Record, base_id
from oartui.schedulers.slurm.states import standing
from oartui.schedulers.slurm.values import given, moment, number
from oartui.store.notes import Notes

REST = "rest"
"""`18_rest` is the waiting rest of a huge array. Its id must stay the same while tasks leave it."""
OWN_NUMBER = "Job number"
_AWAITED = re.compile(r":([0-9]+(?:_[0-9]+)?)")


class JobReader:
    def __init__(self, memory: Notes[Mapping[str, Any]], user: str, host_name: Callable[[str], str | None]) -> None:
        self._memory, self._user, self._host_name = memory, user, host_name

    def recall(self, record: Record) -> Mapping[str, Any]:
        if record.user != self._user:
            return {}
        key = record.array_id or record.id
        known = self._memory.recall(key, moment(record.submit))
        if not known and record.restarts != "0":  # requeuing changes the submission time
            latest = self._memory.recall(key, None)
            if latest.get("workdir") == record.workdir and _is_name(latest.get("name"), record.name):
                return latest
        return known

    def keep(self, record: Record, notes: Mapping[str, Any]) -> None:
        if record.user == self._user and (submitted := moment(record.submit)):
            self._memory.keep(record.array_id or record.id, submitted, notes)

    def jobs(self, record: Record, wanted: Collection[str] | None = None) -> list[Job]:
        """One job for each task. With `wanted`, only those of these ids, with `raw`."""
        fields = _fields(record)
        known = self._known(record, fields)
        if wanted is not None:
            fields["raw"] = record.raw
        if not record.is_collapsed:
            index = number(record.id.partition("_")[2])
            return [self._job(record.id, index, record, known, fields)] if wanted is None or record.id in wanted else []
        array_id, indices = record.array_id, record.indices
        listed, rest = indices[: interface.MOST_TASKS_LISTED], indices[interface.MOST_TASKS_LISTED :]
        if wanted is not None:
            listed = [index for index in indices if f"{array_id}_{index}" in wanted]
        jobs = [self._job(f"{array_id}_{index}", index, record, known, fields) for index in listed]
        if rest and (wanted is None or f"{array_id}_{REST}" in wanted):
            jobs.append(Job(f"{array_id}_{REST}", task_count=len(rest), **fields))
        return jobs

    def _known(self, record: Record, fields: dict[str, Any]) -> Mapping[str, Any]:
        """Keep what accounting will not have, or complete `fields` from what was kept."""
        known = self.recall(record)
        if record.is_from_accounting:
            if _is_name(known.get("name"), record.name):
                fields["name"] = known["name"]
            code = known.get("exit_code")
            if code and fields["state"] is State.FAILED and record.status == f"{code - 128}:0":
                fields.update(standing("FAILED", "", f"{code}:0", "", True)._asdict())
        else:
            seen: dict[str, Any] = {"workdir": record.workdir, "command": given(record.command)}
            if not fields["interactive"]:
                seen["stdout"], seen["stderr"] = patterns_of(record)
            # A log keeps the name that the job had when it started.
            if "name" not in known or fields["started"] is None or record.array_id:
                seen["name"] = record.name
            if record.is_collapsed and "tasks" not in known:
                seen["tasks"] = record.id.partition("_")[2].strip("[]")
            if (fields["exit_code"] or 0) >= 128 and not record.array_id:  # before 25.11, sacct takes 128 off
                seen["exit_code"] = fields["exit_code"]
            if not seen.items() <= known.items() or record.restarts != "0":
                known = {**known, **seen}
                self.keep(record, known)
        fields["command"] = known.get("line") or known.get("command")
        return known

    def _job(
        self, job_id: str, index: int | None, record: Record, known: Mapping[str, Any], fields: dict[str, Any]
    ) -> Job:
        def value_of(letter: str) -> str | None:
            if letter in "jJ":
                return None if record.is_collapsed else record.raw_id
            if letter == "x":
                return known.get("name")
            if letter == "A":
                return base_id(job_id) if index is not None else record.raw_id
            if letter in "ab":
                task = int(NOT_A_TASK) if index is None else index
                return str(task if letter == "a" else task % 10)
            if letter == "N":
                return self._host_name(given(record.batch_host) or fields["hosts"][0]) if fields["hosts"] else None
            return {
                "u": record.user,
                "r": given(record.restarts),
                "s": "batch",
                "n": "0",
                "t": "0",
            }.get(letter)

        out, err = known.get("stdout"), known.get("stderr")
        stdout = log_path(out, record.workdir, value_of)
        stderr = stdout if err == out else log_path(err, record.workdir, value_of)
        return Job(job_id, array_index=index, stdout=stdout, stderr=stderr, **fields)


def _is_name(kept: str | None, name: str) -> bool:
    """Accounting turns quotes into backticks, and what its database cannot hold into question marks."""
    if kept is None or len(kept) != len(name):
        return False
    return kept == name or all(new in (old, "`", "?") for old, new in zip(kept, name, strict=True))


def _fields(record: Record) -> dict[str, Any]:
    native, _, by = record.state.partition(" by ")
    hosts = values.hosts(record.node_list)
    state, reason, exit_code, signal = standing(native, record.reason, record.status, record.dependency, bool(hosts))
    restarts = number(record.restarts)
    if by:
        reason = f"deleted by {_who(by, record)}"
    elif restarts and state is State.PENDING and native == "PENDING":
        reason = f"requeued; {reason}" if reason else "requeued"
    if state in WAITING:
        hosts = ()
    # A job that was deleted while it waited has a start time too.
    has_started = bool(hosts) or state in (State.RUNNING, State.SUSPENDED)
    node_count, cores, gpus, memory = _resources(
        record.nodes, record.cpus, record.tres, record.tasks, record.per_node, record.per_job, record.per_task
    )
    array_id = record.array_id
    facts = _facts(record.qos, restarts)
    if record.raw_id != record.id and not record.is_collapsed:
        facts = ((OWN_NUMBER, record.raw_id), *facts)
    return {
        "state": state,
        "native_state": intern(native),
        "reason": reason,
        "name": intern(record.name) or None,
        "user": intern(record.user) or None,
        "queue": given(intern(record.partition)),
        "project": given(intern(record.account)),
        "workdir": given(intern(record.workdir)),
        "array_id": array_id and intern(array_id),
        "depends_on": _awaited(record.dependency),
        "submitted": moment(record.submit),
        "started": moment(record.start) if has_started else None,
        "ended": moment(record.end) if state in ENDINGS else None,  # until then it is a forecast
        "expected_start": moment(record.start) if state is State.PENDING else None,
        "walltime": values.duration(record.limit),
        "elapsed": values.duration(record.used) if has_started else None,
        "hosts": hosts,
        "node_count": node_count,
        "total_cores": cores,
        "total_gpus": gpus,
        "total_memory": memory,
        "exit_code": exit_code,
        "signal": signal,
        "interactive": record.is_batch == "0",
        "facts": facts,
    }


def _who(uid: str, record: Record) -> str:
    if record.raw and uid == record.raw.get("UID"):
        return record.user
    return "root" if uid == "0" else f"user {uid}"


@lru_cache(256)
def _awaited(dependency: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys(_AWAITED.findall(dependency)))


@lru_cache(256)
def _facts(qos: str, restarts: int | None) -> tuple[tuple[str, str], ...]:
    facts = (("QOS", given(qos)), ("Restarts", restarts))
    return tuple((label, str(value)) for label, value in facts if value)


@lru_cache(1024)
def _resources(
    nodes: str, cpus: str, tres: str, tasks: str, per_node: str, per_job: str, per_task: str
) -> tuple[int | None, ...]:
    amounts = values.amounts(tres)
    node_count = number(amounts.get("node")) or number(nodes)  # squeue's own count is a guess until the start
    # `tres` has the GPUs only where the site accounts for them.
    gpus = (
        values.gpu_count(tres)
        or values.gpu_count(per_job)
        or values.gpu_count(per_node) * (node_count or 0)
        or values.gpu_count(per_task) * (number(tasks) or 0)
    )
    cores = number(cpus) or number(amounts.get("cpu"))
    return node_count, cores, gpus or None, values.size(amounts.get("mem", "")) or None
