"""What a scheduler's package provides."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from enum import Enum
from typing import ClassVar, TypeVar

from oartui.model.action import Action, ActionResult
from oartui.model.errors import CommandTimeoutError, InputError, SchedulerError, TooLargeError
from oartui.model.job import STARTED, Job, Usage
from oartui.model.node import Booking, Node
from oartui.model.spec import JobSpec, Plan, Reading, Receipt, Request
from oartui.model.text import excerpt
from oartui.settings.loading import Settings
from oartui.store.notes import Memory
from oartui.transport.base import Transport

T = TypeVar("T")

MOST_JOBS = 250_000
MOST_TASKS_LISTED = 10_000
"""The waiting tasks of an array beyond this many stand as one job with a `task_count`."""


class Capability(Enum):
    """What not every scheduler can do."""

    QUEUES = "queues"
    PROJECTS = "projects"
    SEVERAL_NODES = "several nodes"
    GPUS = "asking for GPUs"
    MEMORY = "asking for memory"
    AFTER_OK = "start after a job has succeeded"
    EXPECTED_START = "expected start"
    PLAN = "planned jobs on the timeline"
    USAGE = "CPU time and peak memory"
    SIGNAL = "signals"
    CHECKPOINT = "checkpoints"
    SUSPEND = "suspending a running job"
    EXTEND = "more walltime for a running job"
    SHELL_IN_JOB = "a shell in a running job"
    INTERACTIVE = "interactive jobs"


@dataclass(slots=True)
class Listing:
    """Jobs, and a warning for each record that could not be read."""

    jobs: list[Job] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    unreadable: set[str] = field(default_factory=set)
    """Ids of those records, where known: these jobs are not gone."""
    has_endings: bool = False
    """Whether it also holds the caller's jobs that came and went since the last listing."""

    def checked(self) -> "Listing":
        if len(self.jobs) > MOST_JOBS:
            raise TooLargeError(f"There are {len(self.jobs):,} jobs, and oartui takes up to {MOST_JOBS:,}.")
        return self

    def extend(self, other: "Listing") -> None:
        self.jobs += other.jobs
        self.warnings += other.warnings
        self.unreadable |= other.unreadable


@dataclass(slots=True)
class NodeListing:
    nodes: list[Node] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


class Scheduler(ABC):
    """One scheduler on one transport. Safe to use from several threads; building one asks nothing.

    A query raises `SchedulerError` rather than return fewer jobs than there are.
    """

    title: ClassVar[str]
    capabilities: ClassVar[frozenset[Capability]]
    id_pattern: ClassVar[re.Pattern[str]]
    id_example: ClassVar[str] = "4402"
    batch_size: ClassVar[int] = 100
    """How many jobs `details` fetches in about a second."""
    poll_seconds: ClassVar[float] = 10
    directive: ClassVar[str | None] = None
    """What a script's directives start with."""
    hosts_command: ClassVar[str] = "uname -n"
    """A line of sh that, inside a job, prints a host name for each core that it was given."""
    verbatim_directives: ClassVar[bool] = False
    """Whether a directive's value is the rest of its line, quotes and all."""
    remote_shell: ClassVar[str | None] = None
    """What must stand in for ssh between a job's nodes."""
    options_example: ClassVar[str] = ""

    def __init__(self, transport: Transport, settings: Settings) -> None:
        self.transport = transport
        self.settings = settings
        self.memory = Memory(transport.memory_folder / self.title.lower().replace(" ", ""), settings.read_only)
        """For what the scheduler forgets, such as the log paths of ended jobs."""

    def is_installed(self) -> bool:
        """Whether the commands on the PATH are this scheduler's, not another's of the same name. Asks no server."""
        return True

    def limitations(self) -> list[str]:
        """Sentences on what is unavailable on this cluster, and why, as far as the queries so far have shown."""
        return []

    @abstractmethod
    def version(self) -> str | None: ...

    @abstractmethod
    def listing(self, user: str | None, newest_seen: str | None = None) -> Listing:
        """The unfinished jobs of one user or of all, as cheaply as can be. May add jobs that just ended.

        `newest_seen` is the highest id that the caller knows, for schedulers that can list what came after.
        """

    @abstractmethod
    def history(self, user: str | None, since: datetime, until: datetime | None = None) -> Listing:
        """The jobs that ended in that period."""

    @abstractmethod
    def details(self, ids: Sequence[str]) -> Listing:
        """The full records, with `raw`, of any number of jobs, ended or not. Unknown ids are left out."""

    @abstractmethod
    def tasks(self, array_ids: Sequence[str]) -> Listing:
        """Every task of these arrays, ended ones included."""

    @abstractmethod
    def act(self, action: Action, ids: Sequence[str]) -> list[ActionResult]:
        """One result per id, in order. An unknown or finished job is not `ok`.

        Suspend and checkpoint are asked only of a scheduler that has the capability, as are the methods below
        that name one.
        """

    @abstractmethod
    def plan(self, request: Request) -> Plan:
        """Changes nothing. Raises `InputError` for what this scheduler cannot do or would get wrong."""

    @abstractmethod
    def submit(self, plan: Plan) -> Receipt:
        """Raises `RefusedError`, or `UnclearSubmissionError` or `CommandTimeoutError` if a job may exist."""

    def stored_script(self, job: Job) -> str | None:
        """The job's script, if the scheduler keeps a copy of its own."""
        return None

    def usage(self, job: Job) -> Usage | None:
        """What a started job has used, if that takes a query of its own."""
        return job.usage

    def nodes(self) -> NodeListing:
        """Every host. Asked at each poll while the Nodes view is open, so it takes few calls."""
        raise InputError(f"The {self.title} scheduler does not tell of its nodes.")

    def bookings(self, until: datetime) -> list[Booking]:
        """What runs on which hosts, and what the scheduler plans there before that time. Asked right after `nodes`.

        A scheduler without a plan of its own has this: everyone's running jobs, each up to its walltime.
        """
        running = [job for job in self.listing(None).jobs if job.state in STARTED]
        running = [job for job in running if job.detailed] + self._details_of([j.id for j in running if not j.detailed])
        return [
            Booking(
                job.id,
                job.hosts,
                job.started,
                job.started + job.walltime if job.walltime else None,
                job.user,
                job.name,
                True,
            )
            for job in running
            if job.hosts and job.started
        ]

    def _details_of(self, ids: Sequence[str]) -> list[Job]:
        return self.details(ids).jobs if ids else []

    def queues(self) -> list[str]:
        """The queues that can be submitted to, as far as a user can learn them."""
        return []

    def read_directives(self, text: str) -> Reading:
        """The fields of a `JobSpec` that a script sets, with paths and log patterns as written."""
        return Reading(JobSpec())

    def recover(self, job: Job) -> Reading:
        """A spec that would submit a job of `details` again: all but its array, dependencies and hold.

        `script` is set only if the job ran one, and `command` only if that was a plain shell line.
        """
        spec = JobSpec(
            command=job.command,
            name=job.name,
            queue=job.queue,
            project=job.project,
            cores=job.total_cores and job.total_cores // (job.node_count or 1),
            nodes=job.node_count if Capability.SEVERAL_NODES in self.capabilities else None,
            walltime=job.walltime,
            workdir=job.workdir,
        )
        return Reading(spec)

    def signal(self, ids: Sequence[str], number: int) -> list[ActionResult]:
        """With `Capability.SIGNAL`. The signal must reach the job's own program."""
        raise self.lacks(Capability.SIGNAL)

    def can_extend(self, job: Job) -> bool:
        """Whether this site lets the running job have more time. Asked every few seconds, so remember it."""
        return Capability.EXTEND in self.capabilities

    def extend(self, job: Job, extra: timedelta) -> ActionResult:
        """With `Capability.EXTEND`. The message starts with `granted` or `pending` if it is `ok`."""
        raise self.lacks(Capability.EXTEND)

    def shell_command(self, job: Job) -> list[str]:
        """With `Capability.SHELL_IN_JOB`: what opens a shell in a running job, given a terminal."""
        raise self.lacks(Capability.SHELL_IN_JOB)

    def interactive_command(self, request: Request) -> list[str]:
        """With `Capability.INTERACTIVE`: what waits for these resources and opens a shell there."""
        raise self.lacks(Capability.INTERACTIVE)

    def lacks(self, capability: Capability) -> InputError:
        return InputError(f"The {self.title} scheduler does not offer {capability.value}.")

    def check_id(self, job_id: str) -> str:
        """The id as the scheduler spells it. No other text may become an argument."""
        if not self.id_pattern.fullmatch(job_id):
            raise InputError(f"{excerpt(job_id)} is not a job id: {self.title}'s look like {self.id_example}.")
        return job_id


def batches(items: Sequence[T], size: int) -> Iterator[Sequence[T]]:
    return (items[start : start + size] for start in range(0, len(items), size))


def act_in_batches(
    ids: Sequence[str], size: int, send: Callable[[Sequence[str]], Iterable[ActionResult]]
) -> list[ActionResult]:
    """Stop at an outage, without losing the answers that came before it."""
    results: list[ActionResult] = []
    for batch in batches(ids, size):
        try:
            results += send(batch)
        except SchedulerError as error:
            doubt = " The request may still take effect." if isinstance(error, CommandTimeoutError) else ""
            if not results:
                raise type(error)(f"{error}{doubt}") from None
            results += (ActionResult(job_id, False, f"{error}{doubt}") for job_id in batch)
            results += [ActionResult(job_id, False, f"not sent: {error}") for job_id in ids[len(results) :]]
            break
    return results
