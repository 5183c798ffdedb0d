"""Holding, releasing, deleting and signalling exactly the jobs that were named.

Every id is looked up first: scancel is silent about a job that has ended, a running job can be "held", and the
number of an array, which is also that of its last task, would take all its tasks.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress

from more_itertools import sliced

from oartui.model.action import Action, ActionResult
from oartui.model.errors import CommandTimeoutError, SchedulerError
from oartui.model.job import Job, State
from oartui.model.text import one_line
from oartui.schedulers import interface
from oartui.schedulers.common.batching import act_in_batches
from oartui.schedulers.interface import Listing
from oartui.schedulers.slurm.jobs import REST
from oartui.schedulers.slurm.queries.finder import Queries
from oartui.schedulers.slurm.records import QUERY_ENV, Record, base_id
from oartui.schedulers.slurm.values import spans, task_numbers
from oartui.transport.base import Reply, Transport

_IDS_PER_CALL = 1000
_TASKS_PER_RANGE = 10_000  # Slurm refuses ranges of 65,536 and more
_JOB = r"(?P<id>[0-9][0-9_+,\[\]-]*)"
_COMPLAINTS = (
    re.compile(rf".*error on job id {_JOB}: (?P<words>.+)"),
    re.compile(rf"{_JOB}: (?P<words>.+)"),
    re.compile(rf"(?P<words>.+) for job {_JOB}"),
    re.compile(rf".*Job {_JOB} (?P<words>not found)"),
)
_PLAIN = {
    "Invalid job id specified": "no such job",
    "not found": "no such job",
    "Job has already finished": "has already ended",
    "Job/step already completing or completed": "has already ended",
    "Invalid user id": "belongs to someone else",
}
_NOT_REACHED = re.compile(r"Unable to contact slurm controller \(connect")
NO_ANSWER = re.compile(
    "Socket timed out|Unable to contact slurm|Unexpected message received|Zero Bytes were|Connection reset|Broken pipe"
    "|(Message|Communication) (send|receive|connection|shutdown) failure|Insane message length"
)


def is_in_doubt(reply: Reply) -> bool:
    """Whether a request that failed may have reached the controller."""
    return reply.status < 0 or bool(NO_ANSWER.search(reply.stderr) and not _NOT_REACHED.search(reply.stderr))


def refusals(reply: Reply) -> dict[str, str]:
    """Slurm's words by job. The exit status says nothing about any one of them."""
    if reply.status < 0 or NO_ANSWER.search(reply.stderr):
        raise CommandTimeoutError(str(reply.failure())) if is_in_doubt(reply) else reply.failure()
    refused: dict[str, str] = {}
    for line in f"{reply.stdout}\n{reply.stderr}".splitlines():
        if match := next(filter(None, (complaint.fullmatch(line) for complaint in _COMPLAINTS)), None):
            array_id, _, tasks = match["id"].partition("_")
            ids = [f"{array_id}_{index}" for index in task_numbers(tasks.strip("[]")) or ()] or [array_id]
            refused.update(dict.fromkeys(ids, _PLAIN.get(match["words"]) or one_line(match["words"])))
    if reply.status and not refused:
        raise reply.failure()
    return refused


class Change:
    """One request for some jobs."""

    def __init__(self, transport: Transport, queries: Queries, ids: Sequence[str]) -> None:
        self._transport, self._queries, self._ids = transport, queries, ids
        self._trouble = Listing()
        try:
            self._records = queries.queued(ids, self._trouble)
        except SchedulerError as error:
            raise SchedulerError(f"{str(error).rstrip('.')}. The request was not sent.") from None
        self._arrays = {record.array_id for record in self._records}
        self._record_of: dict[str, Record] = {}
        self._jobs: dict[str, Job] = {}
        wanted = set(ids) - self._arrays
        for record in self._records:
            if record.is_collapsed or record.id in wanted:
                for job in queries.reader.jobs(record, wanted):
                    self._jobs[job.id], self._record_of[job.id] = job, record

    def act(self, action: Action) -> list[ActionResult]:
        def command(targets: list[str]) -> list[str]:
            if action is Action.DELETE:
                return ["scancel", "-v", *targets]
            return ["scontrol", "hold" if action is Action.HOLD else "release", ",".join(targets)]

        results = self._results(lambda job: self._obstacle(action, job), command, f"{action.value} requested", action)
        if action is Action.DELETE:
            self._keep_deleted([result.id for result in results if result.ok])
        return results

    def signal(self, number: int) -> list[ActionResult]:
        def obstacle(job: Job) -> str | None:
            return None if job.native_state == "STOPPED" else Action.SUSPEND.obstacle(job)

        # Without --full, only the steps that srun started would get it.
        return self._results(obstacle, lambda to: ["scancel", "-v", "--full", f"--signal={number}", *to], "signal sent")

    def _obstacle(self, action: Action, job: Job) -> str | None:
        if obstacle := action.obstacle(job):
            return obstacle
        if action is Action.RESUME and job.state is State.BLOCKED:
            return f"is not held: {job.reason}"
        if action is Action.RESUME and job.state is State.SUSPENDED:
            is_stopped = job.native_state == "STOPPED"
            return "is stopped: send it SIGCONT" if is_stopped else "is suspended, which only an administrator can undo"
        if action is Action.DELETE and job.id.endswith("+0") and not self._has_all_parts(job.id):
            return "leads a heterogeneous job, which would go with it: name all its parts"
        return None

    def _has_all_parts(self, job_id: str) -> bool:
        return all(record.id in self._jobs for record in self._records if base_id(record.id) == base_id(job_id))

    def _results(
        self,
        obstacle: Callable[[Job], str | None],
        command: Callable[[list[str]], list[str]],
        accepted: str,
        action: Action | None = None,
    ) -> list[ActionResult]:
        def send(batch: Sequence[str]) -> Iterator[ActionResult]:
            # The parts of a waiting heterogeneous job can be deleted only through the first.
            targets = {
                job_id: [f"{base_id(job_id)}+0"]
                if action is Action.DELETE and "+" in job_id and self._has_all_parts(job_id)
                else self._tasks(job_id)
                for job_id in batch
            }
            argv = command(_compact([target for each in targets.values() for target in each]))
            refused = refusals(self._transport.run(argv, env=QUERY_ENV, changes=True))
            for job_id, each in targets.items():
                names = (*each, self._record_of[job_id].raw_id, base_id(job_id)) if "+" in job_id else each
                words = next((refused[name] for name in names if name in refused), None)
                # A complaint about a whole range may name only the array.
                words = words or refused.get(base_id(job_id))
                yield ActionResult(job_id, words is None, words or accepted)

        answers = self._not_queued([job_id for job_id in self._ids if job_id not in self._jobs])
        answers.update((job.id, words) for job in self._jobs.values() if (words := obstacle(job)))
        chosen = [job_id for job_id in self._ids if job_id not in answers]
        sent = {result.id: result for result in act_in_batches(chosen, _IDS_PER_CALL, lambda ids: list(send(ids)))}
        return [sent.get(job_id) or ActionResult(job_id, False, answers[job_id]) for job_id in self._ids]

    def _tasks(self, job_id: str) -> list[str]:
        if not job_id.endswith(REST):
            return [job_id]
        return [
            f"{base_id(job_id)}_{index}" for index in self._record_of[job_id].indices[interface.MOST_TASKS_LISTED :]
        ]

    def _not_queued(self, ids: list[str]) -> dict[str, str]:
        answers = dict.fromkeys(ids, "no such job")
        if unknown := [job_id for job_id in ids if job_id not in self._arrays]:
            with suppress(SchedulerError):
                past = self._queries.details(unknown)
                answers.update(dict.fromkeys(past.unreadable, "is not in the queue"))
                answers.update((job.id, "has already ended") for job in past.jobs if job.finished)
        for record in self._records:
            if record.raw_id in answers and record.raw_id != record.id:
                answers[record.raw_id] = f"is known as {record.id}: use that id"
        for job_id in ids:
            if job_id in self._arrays:
                answers[job_id] = "is an array, not a task: add --array to act on all its tasks"
            elif job_id in self._trouble.unreadable:
                answers[job_id] = "not sent: its record cannot be read"
        return answers

    def _keep_deleted(self, ids: list[str]) -> None:
        by_array: dict[str, tuple[Record, list[int]]] = {}
        for job_id in ids:
            if (record := self._record_of[job_id]).is_collapsed:
                indices = by_array.setdefault(record.raw_id, (record, []))[1]
                indices += (int(task.partition("_")[2]) for task in self._tasks(job_id))
        for record, indices in by_array.values():
            self._queries.keep_deleted(record, indices)


def _compact(ids: list[str]) -> list[str]:
    """The tasks of an array as ranges, each of which is one request to the controller."""
    targets = list(dict.fromkeys(job_id for job_id in ids if "_" not in job_id))
    tasks: dict[str, list[int]] = {}
    for array_id, _, index in (job_id.partition("_") for job_id in ids if "_" in job_id):
        tasks.setdefault(array_id, []).append(int(index))
    for array_id, indices in tasks.items():
        for some in sliced(sorted(indices), _TASKS_PER_RANGE):
            targets.append(f"{array_id}_[{spans(some)}]" if len(some) > 1 else f"{array_id}_{some[0]}")
    return targets
