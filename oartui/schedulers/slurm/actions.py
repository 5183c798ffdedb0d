"""Holding, releasing, deleting, signalling and entering exactly the jobs that were named.

Every id is looked up first: scancel is silent about a job that has ended, a running job can be "held", and the
number of an array, which is also that of its last task, would take all its tasks.
"""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress

from more_itertools import sliced

from oartui.model.action import Action, Order, Signal
from oartui.model.errors import CommandTimeoutError, SchedulerError
from oartui.model.job import Job, State
from oartui.model.tasks import ranges_text
from oartui.model.text import one_line
from oartui.schedulers import interface
from oartui.schedulers.common.actions import (
    ACCEPTED,
    HAS_ENDED,
    IS_AN_ARRAY,
    NO_SUCH_JOB,
    NOT_YOURS,
    UNREADABLE,
    Answer,
    Found,
    OrderSender,
)
from oartui.schedulers.common.receipt import Outage
from oartui.schedulers.interface import Listing
from oartui.schedulers.slurm.notes import Notebook
from oartui.schedulers.slurm.queries.finder import Finder
from oartui.schedulers.slurm.records import QUERY_ENV, REST, Record, base_id, own_number
from oartui.schedulers.slurm.values import task_numbers
from oartui.transport.base import Reply, Transport

LOGIN_SHELL = ("--pty", "sh", "-c", 'exec "${SHELL:-sh}" -l')
_TASKS_PER_RANGE = 10_000  # Slurm refuses ranges of 65,536 and more
_MOST_REQUESTS = 100
"""In one command. A site that limits the rate allows 2 a second by default, and the command must end in time."""
_JOB = r"(?P<id>[0-9][0-9_+,\[\]-]*)"
_COMPLAINTS = (
    re.compile(rf".*error on job id {_JOB}: (?P<words>.+)"),
    re.compile(rf"{_JOB}: (?P<words>.+)"),
    re.compile(rf"(?P<words>.+) for job {_JOB}"),
    re.compile(rf".*Job {_JOB} (?P<words>not found)"),
)
_PLAIN = {
    "Invalid job id specified": NO_SUCH_JOB,
    "not found": NO_SUCH_JOB,
    "Job has already finished": HAS_ENDED,
    "Job/step already completing or completed": HAS_ENDED,
    "Invalid user id": NOT_YOURS,
}
_NOT_REACHED = "Unable to contact slurm controller (connect"
_NO_ANSWER = re.compile(
    "Socket timed out|Unable to contact slurm|Unexpected message received|Zero Bytes were|Connection reset|Broken pipe"
    "|(Message|Communication) (send|receive|connection|shutdown) failure|Insane message length"
)


class SlurmOrderSender(OrderSender):
    batch_size = 1000

    def __init__(self, order: Order, transport: Transport, finder: Finder, notebook: Notebook) -> None:
        super().__init__(order)
        self._transport = transport
        self._finder = finder
        self._notebook = notebook
        self._record_of: dict[str, Record] = {}
        self._partly_named: set[str] = set()
        """The numbers of the jobs that have a record which no id names."""

    def look_up(self, ids: Sequence[str]) -> Found:
        trouble = Listing()
        records = self._finder.queued(ids, trouble)
        arrays = {record.array_id for record in records}
        wanted = set(ids) - arrays
        found = Found()
        for record in records:
            if not record.is_collapsed and record.id not in wanted:
                self._partly_named.add(base_id(record.id))
                continue
            for job in self._finder.jobs(record, wanted):
                found.jobs[job.id] = job
                self._record_of[job.id] = record
        self._notebook.save()

        not_queued = [job_id for job_id in ids if job_id not in found.jobs]
        found.refusals = self._not_in_the_queue([job_id for job_id in not_queued if job_id not in arrays])
        proper_ids = {record.raw_id: record.id for record in records if record.raw_id != record.id}
        for job_id in not_queued:
            if job_id in arrays:
                found.refusals[job_id] = IS_AN_ARRAY
            elif job_id in trouble.unreadable:
                found.refusals[job_id] = UNREADABLE
            elif job_id in proper_ids:
                found.refusals[job_id] = f"is known as {proper_ids[job_id]}: use that id"
        return found

    def _not_in_the_queue(self, ids: list[str]) -> dict[str, str]:
        refused: dict[str, str] = {}
        if ids:
            with suppress(SchedulerError):
                past = self._finder.details(ids)
                refused.update(dict.fromkeys(past.unreadable, "is not in the queue"))
                refused.update((job.id, HAS_ENDED) for job in past.jobs if job.finished)
        return refused

    def obstacle(self, job: Job) -> str | None:
        is_stopped = job.native_state == "STOPPED"
        if isinstance(self.order, Signal) and is_stopped:
            return None
        if obstacle := super().obstacle(job):
            return obstacle
        if self.order is Action.RESUME and job.state is State.BLOCKED:
            return f"is not held: {job.reason}"
        if self.order is Action.RESUME and job.state is State.SUSPENDED:
            return "is stopped: send it SIGCONT" if is_stopped else "is suspended, which only an administrator can undo"
        if self.order is Action.DELETE and job.id.endswith("+0") and base_id(job.id) in self._partly_named:
            return "leads a heterogeneous job, which would go with it: name all its parts"
        return None

    def batches(self, ids: Sequence[str]) -> Iterator[Sequence[str]]:
        """A job is one request to the controller, and so are the tasks of an array together."""
        by_number: dict[str, list[str]] = {}
        for job_id in ids:
            by_number.setdefault(base_id(job_id), []).append(job_id)
        for groups in sliced(list(by_number.values()), _MOST_REQUESTS):
            yield from sliced([job_id for group in groups for job_id in group], self.batch_size)

    def send(self, ids: Sequence[str]) -> Mapping[str, Answer]:
        targets = {job_id: self._targets(job_id) for job_id in ids}
        argv = _command(self.order, compact([target for each in targets.values() for target in each]))
        refused = refusals(self._transport.run(argv, env=QUERY_ENV, changes=True))
        answers = {job_id: self._answer(job_id, each, refused) for job_id, each in targets.items()}
        if self.order is Action.DELETE:
            self._keep_deleted(job_id for job_id in ids if answers[job_id].ok)
        return answers

    def _targets(self, job_id: str) -> list[str]:
        """What Slurm must be told, for that id."""
        number = base_id(job_id)
        if self.order is Action.DELETE and "+" in job_id and number not in self._partly_named:
            return [f"{number}+0"]  # the parts of a waiting heterogeneous job can be deleted only through the first
        if job_id.endswith(REST):
            indices = self._record_of[job_id].indices[interface.MOST_TASKS_LISTED :]
            return [f"{number}_{index}" for index in indices]
        return [job_id]

    def _answer(self, job_id: str, targets: list[str], refused: Mapping[str, str]) -> Answer:
        names = list(targets)
        if "+" in job_id:
            names.append(self._record_of[job_id].raw_id)
        names.append(base_id(job_id))  # a complaint about a whole range may name only the array
        return next((Answer(ok=False, words=refused[name]) for name in names if name in refused), ACCEPTED)

    def _keep_deleted(self, ids: Iterable[str]) -> None:
        records: dict[str, Record] = {}
        indices: dict[str, list[int]] = {}
        for job_id in ids:
            record = self._record_of[job_id]
            if record.is_collapsed:
                records.setdefault(record.raw_id, record)
                numbers = (int(task.partition("_")[2]) for task in self._targets(job_id))
                indices.setdefault(record.raw_id, []).extend(numbers)
        for raw_id, record in records.items():
            self._notebook.keep_deleted(record, indices[raw_id])
        self._notebook.save()


def shell_in(job: Job) -> list[str]:
    # Without --overlap it would wait for the job's own steps to end.
    step = ["srun", f"--jobid={own_number(job)}", "--overlap", "--nodes=1", "--ntasks=1", *LOGIN_SHELL]
    return ["env", "-u", "SLURM_CLUSTERS", *step]


def outage_in(reply: Reply) -> Outage | None:
    if _NOT_REACHED in reply.stderr:
        return Outage.NOT_REACHED
    return Outage.BROKE_OFF if _NO_ANSWER.search(reply.stderr) else None


def refusals(reply: Reply) -> dict[str, str]:
    """Slurm's words by job. The exit status says nothing about any one of them."""
    outage = outage_in(reply)
    if reply.status < 0 or outage is Outage.BROKE_OFF:
        raise CommandTimeoutError(str(reply.failure()))
    if outage is Outage.NOT_REACHED:
        raise reply.failure()
    refused: dict[str, str] = {}
    for line in f"{reply.stdout}\n{reply.stderr}".splitlines():
        matches = (complaint.fullmatch(line) for complaint in _COMPLAINTS)
        if match := next(filter(None, matches), None):
            array_id, _, tasks = match["id"].partition("_")
            ids = [f"{array_id}_{index}" for index in task_numbers(tasks.strip("[]")) or ()] or [array_id]
            refused.update(dict.fromkeys(ids, _PLAIN.get(match["words"]) or one_line(match["words"])))
    if reply.status and not refused:
        raise reply.failure()
    return refused


def _command(order: Order, targets: list[str]) -> list[str]:
    if isinstance(order, Signal):
        # Without --full, only the steps that srun started would get it.
        return ["scancel", "-v", "--full", f"--signal={order.number}", *targets]
    if order is Action.DELETE:
        return ["scancel", "-v", *targets]
    return ["scontrol", "hold" if order is Action.HOLD else "release", ",".join(targets)]


def compact(ids: list[str]) -> list[str]:
    """The tasks of an array as ranges, each of which is one request to the controller.

    They have no steps and no throttle, which scancel and scontrol refuse.
    """
    targets = list(dict.fromkeys(job_id for job_id in ids if "_" not in job_id))
    tasks: dict[str, list[int]] = {}
    for array_id, _, index in (job_id.partition("_") for job_id in ids if "_" in job_id):
        tasks.setdefault(array_id, []).append(int(index))
    for array_id, indices in tasks.items():
        for some in sliced(sorted(indices), _TASKS_PER_RANGE):
            targets.append(f"{array_id}_[{ranges_text(some)}]" if len(some) > 1 else f"{array_id}_{some[0]}")
    return targets
