"""The records of `qacct`, and the endings that they tell."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import timedelta

from oartui.model.errors import InputError, ParseError
from oartui.model.exits import describe_exit, state_of_exit
from oartui.model.job import Job, State, Usage
from oartui.model.text import excerpt
from oartui.schedulers.sge.ids import ID, task_id
from oartui.schedulers.sge.submit.options import Options
from oartui.schedulers.sge.values import date, duration, size, whole

_SEPARATOR = re.compile(r"^=+\n", re.MULTILINE)
_LINE = re.compile(r"^(\w+) +(.*)", re.MULTILINE)
_TOTALS = re.compile(r"^(Total System Usage\n)?(OWNER)? +WALLCLOCK +UTIME", re.MULTILINE)
_REQUEST = re.compile(r"(?:^| )(-l|-q|-soft|-pe \S+)(?: ([^-\s]\S*))?")
_KILLED, _RESCHEDULED, _ASKED_FOR_ERROR = 100, (24, 25), 30
_LOST = (18, 19, 20, 21, 22)
_SIGKILL, _SIGUSR1 = 9, 10

Fields = Mapping[str, str]


@dataclass(slots=True)
class Accounts:
    """The last attempt of each job and task, by id."""

    records: dict[str, Fields] = field(default_factory=dict)
    retried: set[str] = field(default_factory=set)
    faults: dict[str, str] = field(default_factory=dict)

    def read(self, text: str) -> None:
        if totals := _TOTALS.search(text, max(len(text) - 2000, 0)):
            text = text[: totals.start()]
        if not text.strip():
            return
        if not re.search(r"^jobnumber ", text, re.MULTILINE):
            raise ParseError(f"Cannot read the reply of qacct: {excerpt(text)}.")
        for block in _SEPARATOR.split(text):
            fields = {name: value.strip() for name, value in _LINE.findall(block) if name != "submit_cmd"}
            if not fields or fields.get("pe_taskid", "NONE") != "NONE":
                continue
            job_id = task_id(fields.get("jobnumber", "?"), whole(fields.get("taskid")) or 0)
            if not ID.fullmatch(job_id) or "-" in job_id or None in _codes(fields):
                self.faults[job_id] = f"Job {job_id}: qacct gave no readable number or ending."
                continue
            if job_id in self.records and is_interim(self.records[job_id]):
                self.retried.add(job_id)
            self.records[job_id] = fields
            self.faults.pop(job_id, None)


def _codes(fields: Fields) -> tuple[int | None, int | None]:
    failed, status = (whole(fields.get(name, "").partition(" ")[0]) for name in ("failed", "exit_status"))
    return failed, status


def is_interim(fields: Fields) -> bool:
    """Whether the job went back into the queue after this attempt, so that a later record may follow."""
    failed = _codes(fields)[0]
    return failed in (*_RESCHEDULED, _ASKED_FOR_ERROR) or bool(failed and not date(fields.get("start_time")))


def requests_of(fields: Fields) -> Options:
    """Only some variants keep them, as the `category`."""
    words = [word for match in _REQUEST.findall(fields.get("category", "")) for word in " ".join(match).split()]
    try:
        return Options(words)
    except InputError:
        return Options()


def job_of(job_id: str, fields: Fields) -> Job:
    """All but the ending."""
    number, _, task = job_id.partition(".")
    said = {name: value for name, value in fields.items() if value not in ("NONE", "UNKNOWN", "")}
    started = date(said.get("start_time"))
    return Job(
        id=job_id,
        state=State.UNKNOWN,
        left_queue=True,
        name=said.get("jobname"),
        user=said.get("owner"),
        queue=said.get("qname"),
        project=said.get("project"),
        workdir=said.get("cwd"),
        array_id=number if task else None,
        array_index=whole(task),
        submitted=date(said.get("qsub_time")),
        started=started,
        ended=date(said.get("end_time")),
        elapsed=duration(said.get("ru_wallclock")) if started else None,
        hosts=(said["hostname"],) if started and "hostname" in said else (),
        node_count=None if "granted_pe" in said else 1,
        total_cores=whole(said.get("slots")) or None,
        # ru_maxrss is no substitute: its unit differs between variants, and one prints it wrongly.
        usage=Usage(duration(said.get("cpu")), size(said.get("maxvmem")) or None) if started else None,
    )


def with_ending(job: Job, fields: Fields, limits: Mapping[str, str], deletion: str | None) -> Job:
    """`failed` outranks `exit_status`, which is 0 for a job that never started."""
    failed, status = _codes(fields)
    words = fields["failed"].partition(":")[2].strip() or f"failure {failed}"
    signal = status - 128 if failed and status and 128 < status < 193 else None
    code = None if signal or not job.started or (failed and not status) else status
    if fields.get("deleted_by", "NONE") != "NONE":
        deletion = f"deleted by {fields['deleted_by'].partition('@')[0]}"
    if not failed:
        state, reason = state_of_exit(code, None), describe_exit(code, None) if code else None
    elif deletion:
        state, reason = State.CANCELLED, deletion
    elif not job.started:
        state, reason = State.FAILED, f"could not start: {words}"
    elif limit := _limit_reached(job, signal, words, limits):
        state, reason = limit
    elif failed in _LOST:
        state, reason = State.NODE_FAIL, f"lost on its host: {words}"
    elif failed == _KILLED and signal:
        state, reason = State.FAILED, f"{describe_exit(None, signal)}{' (deleted?)' if signal == _SIGKILL else ''}"
    else:
        state, reason = State.FAILED, words
    native = f"failed {failed}" if failed else None
    return replace(
        job, state=state, left_queue=False, native_state=native, reason=reason, exit_code=code, signal=signal
    )


def _limit_reached(job: Job, signal: int | None, words: str, limits: Mapping[str, str]) -> tuple[State, str] | None:
    """One code stands for three limits, and older variants have none at all."""
    named = set(re.findall(r"h_rt|h_cpu|h_vmem", words))
    walltime = duration(limits.get("s_rt" if signal == _SIGUSR1 else "h_rt"))
    # The limit counts from dispatch, a moment before the start that is recorded.
    slack = timedelta(seconds=2 if named else 0)
    is_overdue = walltime is not None and job.elapsed is not None and job.elapsed + slack >= walltime
    if named == {"h_rt"} or (is_overdue and (named or signal in (_SIGKILL, _SIGUSR1))):
        return State.TIMEOUT, "hit its walltime"
    memory, peak = size(limits.get("h_vmem")), job.usage and job.usage.peak_memory
    is_full = memory and peak and peak >= memory * (job.total_cores or 1)
    if named == {"h_vmem"} or (is_full and (named or signal == _SIGKILL)):
        return State.OUT_OF_MEMORY, "ran out of memory"
    return (State.FAILED, "hit a limit on its time, CPU time or memory") if named else None
