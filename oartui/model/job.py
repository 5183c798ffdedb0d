"""A job, as a scheduler last reported it."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from enum import Enum
from typing import Any, Literal

from oartui.model.cause import Cause
from oartui.model.errors import InputError
from oartui.model.key import JobKey, is_same_submission
from oartui.model.workflow import Workflow, workflow_of


class State(str, Enum):
    """Where a job stands. Each member equals its word in the JSON output."""

    RUNNING = "running"
    FINISHING = "finishing"
    SUSPENDED = "suspended"
    PENDING = "pending"
    HELD = "held"
    BLOCKED = "blocked"
    FAILED = "failed"
    TIMEOUT = "timeout"
    OUT_OF_MEMORY = "out_of_memory"
    NODE_FAIL = "node_fail"
    PREEMPTED = "preempted"
    CANCELLED = "cancelled"
    COMPLETED = "completed"
    UNKNOWN = "unknown"

    def __str__(self) -> str:
        return self.value


STARTED = frozenset({State.RUNNING, State.FINISHING, State.SUSPENDED})
WAITING = frozenset({State.PENDING, State.HELD, State.BLOCKED})
FAILURES = frozenset({State.FAILED, State.TIMEOUT, State.OUT_OF_MEMORY, State.NODE_FAIL, State.PREEMPTED})
ENDINGS = FAILURES | {State.CANCELLED, State.COMPLETED}
COUNTED_AS = {State.FINISHING: State.RUNNING, **dict.fromkeys(FAILURES, State.FAILED)}
"""In counts and filters, "running" and "failed" also stand for these."""
MEASURABLE_RUN = timedelta(seconds=5)
"""The shortest run whose CPU use can be worked out, since schedulers count in whole seconds."""


@dataclass(frozen=True, slots=True)
class Event:
    """Something that the scheduler recorded about a job."""

    time: datetime | None
    kind: str
    text: str


@dataclass(frozen=True, slots=True)
class Usage:
    """What a job has used, where the scheduler keeps it. Memory is in bytes."""

    cpu_time: timedelta | None = None
    peak_memory: int | None = None
    memory_of: Literal["node", "job", "task"] = field(default="node", repr=False)
    """What that is the peak of: its busiest node, all its nodes together, or only its largest task."""
    tasks: int = field(default=1, repr=False, compare=False)
    """The most that one of its steps had."""
    may_count_cache: bool = field(default=False, repr=False, compare=False)
    """The site may count files that the job has read as its memory."""


@dataclass(frozen=True, slots=True)
class LogEnd:
    """The last lines of a log as plain text, with each state of a progress bar as a line of its own."""

    lines: tuple[str, ...]
    modified: float = 0
    is_whole: bool = True
    opening: tuple[str, ...] = ()
    """Its first lines, if it is not whole."""
    size: int = 0
    is_cut_off: bool = False
    """It ends in the middle of a line, as output does that is written in blocks."""
    path: str = ""
    is_own: bool = True
    """Not so a log that the job's program keeps beside the scheduler's."""


@dataclass(frozen=True, slots=True)
class Job:
    """One job, or one task of an array. `None` means that the scheduler did not say.

    Text is as the scheduler gave it, control characters included.
    """

    id: str
    state: State
    native_state: str | None = None
    reason: str | None = None
    name: str | None = None
    user: str | None = None
    queue: str | None = None
    project: str | None = None
    command: str | None = None
    workdir: str | None = None
    stdout: str | None = None
    stderr: str | None = None
    array_id: str | None = None
    array_index: int | None = None
    depends_on: tuple[str, ...] = ()
    submitted: datetime | None = None
    started: datetime | None = None
    ended: datetime | None = None
    expected_start: datetime | None = None
    walltime: timedelta | None = None
    # Left out of comparisons, or every running job would change at every poll.
    elapsed: timedelta | None = field(default=None, compare=False)
    hosts: tuple[str, ...] = ()
    node_count: int | None = None
    total_cores: int | None = None
    total_gpus: int | None = None
    total_memory: int | None = None
    exit_code: int | None = None
    signal: int | None = None
    preemptible: bool | None = None
    """Whether the scheduler may stop it to make room for another job, as it may a best-effort job."""
    restarts: int | None = None
    """How often the scheduler itself has run it again, under this id or earlier ones."""
    usage: Usage | None = field(default=None, compare=False)
    raw: Mapping[str, Any] | None = field(default=None, compare=False, repr=False)

    # The fields below are internal.
    cluster: str = field(default="", compare=False, repr=False)
    """Set by `claim`, as the job leaves its scheduler's package."""
    cause: Cause | None = field(default=None, repr=False)
    native_id: str | None = field(default=None, repr=False)
    """Another number that the scheduler knows it by, if that is not its id."""
    detailed: bool = field(default=True, repr=False)
    """False for a line of a cheap listing, which a query by id would add to."""
    left_queue: bool = field(default=False, repr=False)
    """Over, although the state is `unknown`."""
    task_count: int = field(default=1, repr=False)
    """Above 1 for the waiting rest of a huge array, which stands as one job under an id that names them all."""
    logs_come_late: bool = field(default=False, repr=False)
    """The output stays on the node until the job has ended."""
    interactive: bool = field(default=False, repr=False)
    requested: str | None = field(default=None, repr=False)
    """The resources asked for, in the scheduler's own notation."""
    facts: tuple[tuple[str, str], ...] = field(default=(), repr=False)
    """Labelled values that only this scheduler has, for the detail pane."""
    events: tuple[Event, ...] = field(default=(), repr=False)
    successor: str | None = field(default=None, repr=False)
    """The id under which the scheduler itself submitted this job again."""
    predecessor: str | None = field(default=None, repr=False)
    """The job that the scheduler itself submitted again as this one."""
    is_reservation: bool = field(default=False, repr=False)
    """It holds its resources from a fixed time, with a command or without."""
    awaits_any: bool = field(default=False, repr=False)
    """One of `depends_on` is enough for it to start."""
    remarks: tuple[str, ...] = field(default=(), repr=False)
    """Sentences that belong beside its state: that it was preempted, that more time is asked for but not granted."""
    failed_step: str | None = field(default=None, repr=False)
    """What the scheduler knows to have failed within a job that it calls completed: `step 0 failed (exit 1)`."""
    earlier_core_time: timedelta | None = field(default=None, repr=False)
    """Cores times run time, of its runs before the last restart."""

    @property
    def key(self) -> JobKey:
        return JobKey(self.cluster, self.id)

    @property
    def title(self) -> str | None:
        """What it goes by in a table: its name, or else what it runs or what it is."""
        if workflow := self.workflow:
            return f"{workflow.step} {workflow.values or ''}".strip()
        if self.name or self.command:
            return self.name or self.command
        if self.is_reservation:
            return "(reservation)"
        return "(interactive)" if self.interactive else None

    @property
    def workflow(self) -> Workflow | None:
        return workflow_of(self.name, self.workdir, self.stdout)

    @property
    def step(self) -> str | None:
        """Its rule or process in a workflow."""
        return workflow.step if (workflow := self.workflow) else None

    @property
    def array_key(self) -> JobKey | None:
        return None if self.array_id is None else JobKey(self.cluster, self.array_id)

    @property
    def finished(self) -> bool:
        """Whether the job is over. Tells a vanished job from one in an unrecognised state."""
        return self.state in ENDINGS or self.left_queue

    @property
    def ended_badly(self) -> bool:
        """Whether the job is over without having completed. Unlike `FAILURES`, this counts a cancelled job."""
        return self.finished and self.state is not State.COMPLETED

    @property
    def label(self) -> str:
        """The job as the subject of a sentence: `Job 7 (name)`."""
        return f"Job {self.id} ({self.name})" if self.name else f"Job {self.id}"

    @property
    def array_label(self) -> str:
        """A task's array as the subject of a sentence: `Array 7 (name)`."""
        return f"Array {self.array_id} ({self.name})" if self.name else f"Array {self.array_id}"

    @property
    def is_on_one_node(self) -> bool:
        """Also true if the scheduler gave no node count, since one node is the default."""
        return (self.node_count or 1) == 1

    @property
    def cores_per_node(self) -> int | None:
        return self._per_node(self.total_cores)

    @property
    def gpus_per_node(self) -> int | None:
        return self._per_node(self.total_gpus)

    @property
    def memory_per_node(self) -> int | None:
        return self._per_node(self.total_memory)

    def _per_node(self, total: int | None) -> int | None:
        """Share a total evenly among the job's nodes, rounding down."""
        return None if total is None else total // (self.node_count or 1)

    def elapsed_at(self, now: datetime) -> timedelta | None:
        """How long the job has run, counting up to `now` while it runs."""
        if self.started is not None:
            if self.state is State.RUNNING:
                return max(now - self.started, timedelta(0))
            if self.elapsed is None and self.ended is not None:
                return max(self.ended - self.started, timedelta(0))
        return self.elapsed

    def time_left(self, now: datetime) -> timedelta | None:
        """What remains of a running job's walltime."""
        elapsed = self.elapsed_at(now)
        if self.state is not State.RUNNING or elapsed is None or self.walltime is None:
            return None
        return max(self.walltime - elapsed, timedelta(0))


def claim(jobs: Iterable[Job], cluster: str) -> None:
    """Name the cluster of jobs that its scheduler has just given. In place: copies would double a large queue."""
    for job in jobs:
        object.__setattr__(job, "cluster", cluster)


# Schedulers forget these once a job has ended, although they stay true.
_LASTING = (
    "name", "user", "queue", "project", "command", "workdir", "stdout", "stderr", "array_id", "array_index",
    "depends_on", "submitted", "walltime", "node_count", "total_cores", "total_gpus", "total_memory",
    "requested", "preemptible",
)  # fmt: skip
_LASTING_ONCE_ENDED = (*_LASTING, "started", "hosts")


def with_remembered(job: Job, earlier: Job | None) -> Job:
    """Fill what the scheduler no longer says from an earlier report of the same job."""
    if earlier is None or not is_same_submission(job.submitted, earlier.submitted):
        return job
    names: tuple[str, ...] = _LASTING_ONCE_ENDED if job.finished else _LASTING
    if job.detailed and not earlier.detailed and job.submitted is not None:
        # A full record outranks what was read off a line of the listing, even where it is silent.
        names = ("total_cores", "walltime")
    forgotten = {}
    for name in names:
        known = getattr(earlier, name)
        if getattr(job, name) in (None, ()) and known not in (None, ()):
            forgotten[name] = known
    return replace(job, **forgotten) if forgotten else job


def vanished(job: Job) -> Job:
    """The last known facts of a job that left the queue and whose end cannot be learned."""
    return replace(
        job,
        state=State.UNKNOWN,
        left_queue=True,
        native_state=None,
        expected_start=None,
        elapsed=None,
        detailed=True,
        cause=None,
        reason="left the queue; no details of how it ended",
    )


def count_states(jobs: Iterable[Job]) -> Counter[State]:
    counts: Counter[State] = Counter()
    for job in jobs:
        counts[job.state] += job.task_count
    return counts


def count_tasks(jobs: Iterable[Job]) -> int:
    return sum(job.task_count for job in jobs)


_NUMBERS = re.compile(r"[0-9]{1,18}")


def id_order(job_id: str) -> tuple[int, ...]:
    """A sort key under which 9 comes before 10, and 10_2 before 10_11."""
    if job_id.isascii() and job_id.isdigit():
        return (int(job_id),)
    return tuple(map(int, _NUMBERS.findall(job_id)))


States = State | str | Iterable[State | str]


def as_states(states: States | None) -> frozenset[State]:
    words = [states] if isinstance(states, str) else list(states or ())
    try:
        return frozenset(State(str(word).strip().lower()) for word in words)
    except ValueError as error:
        raise InputError(f"{error}; the states are {', '.join(State)}.") from None
