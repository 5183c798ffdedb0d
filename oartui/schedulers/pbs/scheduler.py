"""What the three do alike: submitting, acting after a look at the job, and remembering."""

import shlex
from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from datetime import datetime, timezone
from typing import Any, ClassVar

from oartui.model.action import Action, ActionResult
from oartui.model.errors import InputError, SchedulerError
from oartui.model.job import Job, State
from oartui.model.spec import Plan, Reading, Receipt, Request
from oartui.schedulers.common.batching import act_in_batches
from oartui.schedulers.interface import Capability, Listing, Scheduler
from oartui.schedulers.pbs import notes as remembering
from oartui.schedulers.pbs.actions import parse_action_reply, parse_receipt
from oartui.schedulers.pbs.flavour import Flavour
from oartui.schedulers.pbs.jobs import HELD_BY_OPERATOR, HELD_BY_SYSTEM, submit_arguments
from oartui.schedulers.pbs.submit import directives
from oartui.schedulers.pbs.submit import plan as planning
from oartui.schedulers.pbs.submit.options import Options, add_words
from oartui.schedulers.pbs.values import task_index, with_index
from oartui.transport.base import Reply

QUERY_ENV = {"TZ": "UTC0", "LC_ALL": "C", "PBS_QSTAT_*": None}
COMMON_CAPABILITIES = frozenset({
    Capability.QUEUES, Capability.PROJECTS, Capability.SEVERAL_NODES, Capability.GPUS, Capability.MEMORY,
    Capability.AFTER_OK, Capability.SIGNAL, Capability.INTERACTIVE,
})  # fmt: skip
IS_AN_ARRAY = "is an array, not a task: use --array"
IDS_PER_CALL = 500
_IN_SPEC = ("-N", "-q", "-A", "-d", "-w", "-h")


class Family(Scheduler):
    flavour: ClassVar[Flavour]
    directive = "#PBS"
    hosts_command = 'cat "$PBS_NODEFILE"'
    options_example = "-m abe"
    commands: ClassVar[Mapping[Action, tuple[str, ...]]]
    holds_single_tasks: ClassVar[bool] = True
    holds_through_array: ClassVar[bool] = True
    """Whether a hold or release of all the waiting tasks goes to their array instead."""

    @abstractmethod
    def _look_up(self, ids: Sequence[str]) -> tuple[Listing, set[str]]:
        """The jobs that the scheduler knows, under the ids given, and those of the ids that are arrays."""

    @abstractmethod
    def _array_of(self, task_id: str) -> str: ...

    @abstractmethod
    def _signal_command(self, number: int) -> tuple[str, ...]: ...

    @abstractmethod
    def _identify(self, printed_id: str, plan: planning.PbsPlan) -> tuple[str, dict[str, Any]]:
        """The new job's id as listings will spell it, and what else to remember."""

    def _ids_per_call(self, command: Sequence[str]) -> int:
        return IDS_PER_CALL

    def _query(self, *argv: str) -> Reply:
        return self.transport.run(argv, env=QUERY_ENV)

    def _says_of_itself(self, program: str) -> tuple[int, str]:
        """The status and the words of `--version`, which every program of these names answers without a server."""
        try:
            reply = self._query(program, "--version")
        except SchedulerError:
            return 1, ""
        return reply.status, f"{reply.stdout}\n{reply.stderr}"

    def _kept(self, job: Job) -> Mapping[str, Any]:
        if job.user != self.transport.user:
            return {}
        return self.notes.recall(job.array_id or job.id, remembering.noted_time(self.notes, job))

    def _remembered(self, jobs: list[Job]) -> list[Job]:
        """Take note of the user's own jobs, and add to them what was noted before."""
        remembering.keep(self.notes, (job for job in jobs if job.user == self.transport.user))
        kept = {job.array_id or job.id: job for job in jobs}
        notes = {key: self._kept(job) for key, job in kept.items()}
        return [remembering.completed(job, note) if (note := notes[job.array_id or job.id]) else job for job in jobs]

    def details(self, ids: Sequence[str]) -> Listing:
        return self._with_forgotten(ids, self._look_up(ids)[0])

    def _with_forgotten(self, ids: Sequence[str], listing: Listing) -> Listing:
        known = {job.id for job in listing.jobs} | listing.unreadable
        for job_id in ids:
            if job_id not in known:
                array_id = self._array_of(job_id) if "[" in job_id else None
                if job := remembering.forgotten(self.notes, job_id, array_id, self.transport.user):
                    listing.jobs.append(job)
        return listing

    def act(self, action: Action, ids: Sequence[str]) -> list[ActionResult]:
        if action not in self.commands:
            raise self.lacks(Capability.SUSPEND if action is Action.SUSPEND else Capability.CHECKPOINT)
        jobs, refused = self._sort_out(ids, lambda job: _obstacle(action, job))
        targets = {job.id: job.id for job in jobs}
        if action is not Action.DELETE and self.holds_through_array:
            targets |= self._whole_arrays(action, jobs)
            if not self.holds_single_tasks:
                alone = [i for i, target in targets.items() if task_index(target) is not None]
                refused |= dict.fromkeys(alone, f"{self.title} can {action.value} only a whole array: use --array")
        return self._send(self.commands[action], f"{action.value} requested", ids, targets, refused)

    def signal(self, ids: Sequence[str], number: int) -> list[ActionResult]:
        jobs, refused = self._sort_out(ids, Action.SUSPEND.obstacle)  # both need a running job
        targets = {job.id: job.id for job in jobs}
        return self._send(self._signal_command(number), "signal requested", ids, targets, refused)

    def _sort_out(self, ids: Sequence[str], obstacle: Callable[[Job], str | None]) -> tuple[list[Job], dict[str, str]]:
        """Look first: a hold on a running job and a release of a job that is not held succeed and do nothing."""
        listing, arrays = self._look_up(ids)
        refused = dict.fromkeys(ids, "no such job")
        refused |= {
            job_id: next((warning for warning in listing.warnings if job_id in warning), "its record cannot be read")
            for job_id in listing.unreadable & refused.keys()
        }
        jobs = []
        for job in self._with_forgotten(ids, listing).jobs:
            if problem := obstacle(job):
                refused[job.id] = problem
            else:
                jobs.append(job)
                del refused[job.id]
        return jobs, refused | dict.fromkeys(arrays, IS_AN_ARRAY)

    def _whole_arrays(self, action: Action, jobs: list[Job]) -> dict[str, str]:
        """The array's id for each task, where the action would reach no task of that array but these."""
        chosen = {(job.array_id, job.array_index) for job in jobs if job.array_id}
        siblings = self.tasks(sorted({array_id for array_id, _ in chosen})) if chosen else Listing()
        spared = {self._array_of(task_id) for task_id in siblings.unreadable} | {
            task.array_id
            for task in siblings.jobs
            if action.obstacle(task) is None and (task.array_id, task.array_index) not in chosen
        }
        whole = {task.array_id for task in siblings.jobs} - spared
        return {job.id: job.array_id for job in jobs if job.array_id and job.array_id in whole}

    def _send(
        self,
        command: Sequence[str],
        accepted: str,
        ids: Sequence[str],
        targets: dict[str, str],
        refused: dict[str, str],
    ) -> list[ActionResult]:
        def send(batch: Sequence[str]) -> list[ActionResult]:
            reply = self.transport.run([*command, *batch], env=QUERY_ENV, changes=True)
            return parse_action_reply(reply, batch, accepted)

        wanted = list(dict.fromkeys(target for job_id, target in targets.items() if job_id not in refused))
        answers = {result.id: result for result in act_in_batches(wanted, self._ids_per_call(command), send)}
        return [ActionResult(i, False, refused[i]) if i in refused else replace(answers[targets[i]], id=i) for i in ids]

    def plan(self, request: Request) -> Plan:
        return planning.plan_submission(self.flavour, request)

    def interactive_command(self, request: Request) -> list[str]:
        return planning.interactive_command(self.flavour, request)

    def read_directives(self, text: str) -> Reading:
        try:
            options, notes = directives.scan(self.flavour, text)
        except InputError as error:
            return replace(super().read_directives(text), notes=(str(error),))
        return Reading(directives.spec_of(self.flavour, options), tuple(notes))

    def submit(self, plan: Plan) -> Receipt:
        assert isinstance(plan, planning.PbsPlan)
        # From the job's folder, since that is where $PBS_O_WORKDIR, default logs and relative log paths point.
        reply = self.transport.run(plan.argv, cwd=plan.workdir, stdin=plan.stdin, changes=True)
        printed_id, notes = parse_receipt(reply, self.id_pattern)
        job_id, values = self._identify(printed_id, plan)
        request, indexes = plan.request, plan.tasks.indexes
        values |= {"command": request.line, "workdir": plan.workdir, "arguments": plan.options.argv()}
        if request.script:
            values["script"] = [request.script.path, *request.script.args]
        if indexes:
            values |= {"span": [indexes[0], indexes[-1]], "renumbered": list(plan.tasks.renumbered)}
        submitted = values.setdefault("submitted", int(datetime.now(timezone.utc).timestamp()))
        self.notes.keep(job_id, datetime.fromtimestamp(submitted, timezone.utc), values)
        self.notes.save()
        return Receipt(tuple(with_index(job_id, index) for index in indexes) or (job_id,), notes)

    def recover(self, job: Job) -> Reading:
        kept = self._kept(job)
        recorded = submit_arguments(dict(job.raw or {}))
        if "arguments" not in kept and not job.command:
            return replace(super().recover(job), notes=(f"{self.title} does not say what this job ran.",))
        options = add_words(self.flavour, kept.get("arguments", recorded.split()), Options())
        script = kept.get("script", []) if "arguments" in kept else options.unknown[:1]
        spec = replace(
            directives.spec_of(self.flavour, options),
            command=None if script else job.command,
            script=self.transport.absolute(script[0], job.workdir) if script else None,
            args=tuple(script[1:]),
            workdir=job.workdir,
            array=None,
            hold=False,
        )
        # The resources stay too, for their properties: the spec's amounts are merged into them.
        left_out = (*_IN_SPEC, "-o", "-e", self.flavour.array_flag)
        options.resources.pop("walltime", None)
        options.resources.pop("depend", None)
        rest = [
            flag if value is None else shlex.join([flag, value])
            for flag, value in options.pairs()
            if flag not in left_out
        ]
        return Reading(replace(spec, options=(*rest, *(options.unknown if "arguments" in kept else ()))))


def _obstacle(action: Action, job: Job) -> str | None:
    if action is Action.RESUME and job.state is State.SUSPENDED:
        return "is suspended, and only an operator can resume it"
    if action is Action.RESUME and (job.reason or "").startswith((HELD_BY_OPERATOR, HELD_BY_SYSTEM)):
        return "is under a hold that only an operator can release"
    if action is Action.RESUME and job.state is State.BLOCKED:
        return f"is not held: {job.reason}"
    return action.obstacle(job)


def ended_within(listing: Listing, since: datetime, until: datetime | None) -> Listing:
    """Where the end is not known, the job counts if it was submitted in the period."""
    ends = ((job, job.ended or job.started or job.submitted) for job in listing.jobs if job.finished)
    return replace(listing, jobs=[job for job, end in ends if end and since <= end and (not until or end <= until)])
