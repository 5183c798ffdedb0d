"""What a scheduler's package provides."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from enum import Enum
from typing import ClassVar, TypeVar

from oartui.config import Settings
from oartui.model.action import Action, ActionResult
from oartui.model.errors import CommandTimeoutError, InputError, SchedulerError
from oartui.model.job import Job
from oartui.model.spec import Plan, Receipt, Request
from oartui.model.text import excerpt
from oartui.transport.base import Transport

T = TypeVar("T")


class Capability(Enum):
    """What not every scheduler can do."""

    QUEUES = "queues"
    PROJECTS = "projects"
    SEVERAL_NODES = "several nodes"
    AFTER_OK = "start after another job has completed"


@dataclass(slots=True)
class Listing:
    """Jobs, and a warning for each record that could not be read."""

    jobs: list[Job] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    unreadable: set[str] = field(default_factory=set)
    """Ids of those records, where known: these jobs are not gone."""
    has_endings: bool = False
    """Whether it also holds the caller's jobs that came and went since the last listing."""

    def extend(self, other: "Listing") -> None:
        self.jobs += other.jobs
        self.warnings += other.warnings
        self.unreadable |= other.unreadable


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

    def __init__(self, transport: Transport, settings: Settings) -> None:
        self.transport = transport
        self.settings = settings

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
        """One result per id, in order. An unknown or finished job is not `ok`."""

    @abstractmethod
    def plan(self, request: Request) -> Plan:
        """Changes nothing. Raises `InputError` for what this scheduler cannot do or would get wrong."""

    @abstractmethod
    def submit(self, plan: Plan) -> Receipt:
        """Raises `RefusedError`, or `UnclearSubmissionError` or `CommandTimeoutError` if a job may exist."""

    def stored_script(self, job: Job) -> str | None:
        """The job's script, if the scheduler keeps a copy of its own."""
        return None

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
