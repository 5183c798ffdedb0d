"""Slurm, from 20.11 on."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timedelta
from functools import cached_property, partial
from typing import TYPE_CHECKING

from oartui.model.action import ActionResult, Order
from oartui.model.capability import Capability
from oartui.model.errors import SchedulerError
from oartui.model.job import Job, State, Usage
from oartui.model.node import Booking
from oartui.model.option_fields import OptionFields
from oartui.model.slot import Edit
from oartui.model.spec import JobSpec, Plan, Rebuilt, Receipt, Request, ScriptRequest
from oartui.model.standing import Standing
from oartui.model.usage import NodeAccess
from oartui.schedulers.common.actions import OrderSender
from oartui.schedulers.common.memory import MemoryRequest
from oartui.schedulers.common.room import Room
from oartui.schedulers.interface import Awaited, Cursor, Listing, NodeListing, Scheduler
from oartui.schedulers.slurm.actions import SlurmOrderSender, shell_in
from oartui.schedulers.slurm.edit.editor import EDITABLE, Editor
from oartui.schedulers.slurm.edit.resizing import Shape, about_tasks
from oartui.schedulers.slurm.edit.updates import Updater
from oartui.schedulers.slurm.log_paths import lacks_its_log, with_default_log
from oartui.schedulers.slurm.nodes.hosts import with_awaited_nodes
from oartui.schedulers.slurm.notes import Notebook
from oartui.schedulers.slurm.queries.commands import Commands
from oartui.schedulers.slurm.queries.culprits import Culprits
from oartui.schedulers.slurm.queries.endings import Endings
from oartui.schedulers.slurm.queries.finder import Finder
from oartui.schedulers.slurm.queries.lineage import Lineage, conditions_in
from oartui.schedulers.slurm.queries.runs import Runs
from oartui.schedulers.slurm.queries.waiting import Waiting
from oartui.schedulers.slurm.records import REST
from oartui.schedulers.slurm.site import Site
from oartui.schedulers.slurm.states import may_be_warned, unavailable_nodes, with_required_node
from oartui.schedulers.slurm.usage.sampling import node_access
from oartui.settings.values import Settings
from oartui.transport.base import Transport

if TYPE_CHECKING:
    from oartui.schedulers.slurm.submit.from_submit_line import FromSubmitLine
    from oartui.schedulers.slurm.submit.origin import Origins
    from oartui.schedulers.slurm.submit.submitter import Submitter

_NO_ACCOUNTING = (
    "Slurm keeps no accounting here, so a job shows only for some minutes after its end, and without usage."
)


_UPDATES_NTASKS = (24, 11)  # 22.05 does not; the releases between were not run
_PLAINLY_WAITING = (State.PENDING, State.HELD)


def _may_have_more(job: Job) -> bool:
    """Most of a long queue has not."""
    return job.restarts != 0 or job.state not in _PLAINLY_WAITING or "at a limit" in (job.reason or "")


class _Options(OptionFields):
    def added(self, options: Sequence[str], more: Sequence[str]) -> list[str]:
        from oartui.schedulers.slurm.submit.fields import with_later_options  # as for the submitter

        return with_later_options(options, more)


class Slurm(Scheduler):
    title = "Slurm"
    # Suspending a job and giving it more time are for administrators.
    capabilities = frozenset(Capability) - {
        Capability.CHECKPOINT,
        Capability.SUSPEND,
        Capability.EXTEND,
        Capability.RESERVE,
    }
    editable = EDITABLE
    id_pattern = re.compile(rf"[1-9][0-9]{{0,8}}(_(0|[1-9][0-9]{{0,6}}|{REST})|\+(0|[1-9][0-9]{{0,2}}))?")
    id_example = "4402 or 4410_3"
    batch_size = 1000
    directive = "#SBATCH"
    copies_script = True
    # The counts look like 4(x2),2.
    hosts_command = (
        'scontrol show hostnames | awk -v counts="$SLURM_JOB_CPUS_PER_NODE" \'BEGIN { split(counts, groups, ",") } '
        '{ if (!left--) { left = split(groups[++g], part, "x") > 1 ? part[2] - 1 : 0 } '
        "for (i = 0; i < part[1] + 0; i++) print }'"
    )
    options_example = "--qos long --constraint avx512"
    option_fields = _Options()

    def __init__(self, transport: Transport, settings: Settings) -> None:
        super().__init__(transport, settings)
        self._site = Site(transport)
        self._commands = Commands(transport, self._site)
        self._notebook = Notebook(self.notes, transport.user, self._site)
        self._finder = Finder(self._commands, self._notebook, self._site, transport.user)
        self._runs = Runs(self._commands)
        self._endings = Endings(self._commands, transport)
        self._culprits = Culprits(self._finder.with_tasks)
        self._waiting = Waiting(self._commands, transport.user)
        self._lineage = Lineage(self._commands)
        self._updater = Updater(transport, self._commands)
        self._editor = Editor(transport, self._commands, self._updater, self.details)

    @cached_property
    def _submitter(self) -> "Submitter":
        from oartui.schedulers.slurm.submit.submitter import Submitter  # 12 ms, which a listing need not pay

        return Submitter(self.transport, self._site, self._finder, self._notebook)

    @cached_property
    def _origins(self) -> "Origins":
        from oartui.schedulers.slurm.submit.origin import Origins  # likewise

        return Origins(self.transport, self._commands)

    @cached_property
    def _from_submit_line(self) -> "FromSubmitLine":
        from oartui.schedulers.slurm.submit.from_submit_line import FromSubmitLine  # likewise

        return FromSubmitLine(self.transport, self._site, self._origins)

    def _completed(self, listing: Listing, user: str | None) -> Listing:
        """With what takes a query of its own, for the jobs of that user or of all. Each is asked about once."""
        jobs = {job.id: job for job in listing.jobs if _may_have_more(job) and user in (None, job.user)}
        culprits = partial(self._culprits.added, is_whole_queue=user is not None)
        changed: dict[str, Job] = {}
        steps = (self._runs.added, self._endings.added, culprits, self._from_origins, self._waiting.added)
        for add in (*steps, self._lineage.added):
            found = {job.id: job for job in add(list(jobs.values()))}
            jobs.update(found)
            changed.update(found)
        if changed:
            listing.jobs = [changed.get(job.id, job) for job in listing.jobs]
        return listing

    def _from_origins(self, jobs: Sequence[Job]) -> list[Job]:
        unclear = [job for job in jobs if may_be_warned(job) or lacks_its_log(job)]
        return self._from_submit_line.added(unclear) if unclear else []

    def _looked_at_closely(self, job: Job) -> Job:
        """With what takes a look at the disk or at the nodes."""
        if job.state is State.PENDING and (nodes := unavailable_nodes((job.raw or {}).get("Reason", ""))):
            with suppress(SchedulerError):
                return with_awaited_nodes(job, nodes, self.nodes().nodes)
        if job.state is State.PENDING:
            return with_required_node(job)
        is_certain = job.stdout and "%x" not in (job.raw or {}).get("STDOUT", "%x")
        if not job.started or job.interactive or is_certain:
            return job
        return with_default_log(self._from_submit_line.with_log_on_disk(job), self.transport)

    def cluster_id(self) -> str:
        return self._site.cluster_id()

    def site_name(self) -> str | None:
        return self._site.name()

    def version(self) -> str | None:
        return self._site.version()

    def limitations(self) -> list[str]:
        return [_NO_ACCOUNTING] if self._site.accounting_is_off else []

    def listing(self, user: str | None, after: Cursor | None = None) -> Listing:
        return self._completed(self._finder.listing(user, after), user or self.transport.user)

    def history(self, user: str | None, since: datetime, until: datetime | None = None) -> Listing:
        return self._completed(self._finder.history(user, since, until), user or self.transport.user)

    def details(self, ids: Sequence[str]) -> Listing:
        listing = self._finder.details([self.check_id(job_id) for job_id in ids])
        listing = self._completed(listing, None)
        if len(ids) == 1:
            listing.jobs = [self._looked_at_closely(job) for job in listing.jobs]
        return listing

    def tasks(self, array_ids: Sequence[str]) -> Listing:
        return self._completed(self._finder.tasks([self.check_id(array_id) for array_id in array_ids]), None)

    def order_sender(self, order: Order) -> OrderSender:
        return SlurmOrderSender(order, self.transport, self._finder, self._notebook, self._updater)

    def usage(self, job: Job) -> Usage | None:
        return self._commands.usages([job]).get(job.id)

    def usages(self, jobs: Sequence[Job]) -> dict[str, Usage]:
        found = self._commands.usages(jobs)
        for job in jobs:
            if usage := found.get(job.id):
                is_brief = job.finished and job.elapsed is not None and job.elapsed < self._site.memory_is_seen_after()
                peak = None if is_brief and job.state is not State.OUT_OF_MEMORY else usage.peak_memory
                found[job.id] = replace(usage, peak_memory=peak, may_count_cache=self._site.memory_may_count_cache())
        return found

    def node_access(self, job: Job) -> NodeAccess:
        return node_access(job, self._site)

    def standing(self, since: datetime) -> Standing:
        limits = self._commands.limits(self._site.allowed_qos())
        return Standing(fair_share=self._commands.fair_share(), limits=tuple(limits))

    def stored_script(self, job: Job) -> str | None:
        return self._commands.stored_script(job)

    def nodes(self) -> NodeListing:
        return self._commands.nodes()

    def bookings(self, until: datetime) -> list[Booking]:
        return self._commands.bookings(until)

    def room(self, now: datetime, without: Job | None = None) -> Room:
        from oartui.schedulers.slurm.room import SlurmRoom, Survey  # as for the submitter

        survey = Survey(
            nodes=self.nodes().nodes,
            partitions=self._commands.partitions(),
            jobs=[job for job in self._commands.in_line() if not without or job.id != without.id],
            reservations=self._commands.reservations(),
            limits=self._commands.limits(),
            user=self.transport.user,
            now=now,
        )
        return SlurmRoom(survey, self._site, self._submitter.refusal)

    def why_waiting(self, job: Job, now: datetime) -> list[str]:
        return self._waiting.told(job, now)

    def dependencies(self, job: Job) -> Awaited:
        text = str((job.raw or {}).get("Dependency", ""))
        as_submitted = [(kind, job_id) for job_id, kind in self._lineage.of(job).items()] if job.finished else []
        if "?" in text:  # any one of them will do
            return Awaited(others=(text,))
        return Awaited.of(as_submitted or conditions_in(text))

    def most_allowed(self, job: Job) -> tuple[timedelta | None, int | None]:
        partition = self._commands.partitions().get(job.queue or "")
        holders = (f"qos:{dict(job.facts).get('QOS')}", f"qos:{partition and partition.qos}", f"user:{job.project}")
        limits = [each for each in self._commands.limits() if each.holds in holders and each.used is None]
        times = [timedelta(minutes=each.allowed) for each in limits if each.name == "minutes of walltime"]
        times += filter(None, [partition and partition.longest])
        sizes = [node.total_memory for node in self.nodes().nodes if job.queue in node.groups and node.total_memory]
        return min(times, default=None), max(sizes, default=None)

    def memory_request(self, job: Job, spec: JobSpec) -> MemoryRequest | None:
        from oartui.schedulers.slurm.submit.more import memory_request  # as for the submitter

        self._commands.await_accounting([job])  # for its peak
        partition = self._commands.partitions().get(job.queue or "")
        is_default_per_core = bool((partition and partition.memory_per_core) or self._site.configured("DefMemPerCPU"))
        return memory_request(job, spec, self._origins.directives_of(job, spec), is_default_per_core)

    def with_walltime(self, job: Job, spec: JobSpec, walltime: timedelta) -> JobSpec:
        from oartui.schedulers.slurm.submit.more import with_walltime  # likewise

        return with_walltime(spec, self._origins.directives_of(job, spec), walltime)

    def uneditable_fields(self, jobs: Sequence[Job], edit: Edit) -> list[str]:
        sizes = [name for name in ("nodes", "cores") if name in edit.given()]
        submissions = {job.array_id or job.id: job for job in jobs}.values() if sizes else ()
        is_in_place = all(self._can_resize(job, edit) for job in submissions)
        return [*super().uneditable_fields(jobs, edit), *([] if is_in_place else sizes)]

    def _can_resize(self, job: Job, edit: Edit) -> bool:
        old = Shape.of(job)
        new = old.after(edit)
        if new.tasks_per_node != old.tasks_per_node:  # which only an administrator may change
            return False
        if new.tasks == old.tasks:
            return True
        if old.tasks_per_node or old.is_spread:  # srun goes by SLURM_NTASKS
            return not self._site.is_older_than(_UPDATES_NTASKS)
        # One task on each node may be by default, or a number that was asked for and must be kept.
        return "ntasks" not in self._origins.of(job, job.command).options

    def effects_of(self, jobs: Sequence[Job], edit: Edit) -> list[str]:
        return list(dict.fromkeys(filter(None, (about_tasks(job, edit) for job in jobs))))[:3]

    def check_edit(self, jobs: Sequence[Job], edit: Edit) -> None:
        self._editor.check(jobs, edit)

    def edit(self, jobs: Sequence[Job], edit: Edit) -> list[ActionResult]:
        return self._editor.edit(jobs, edit)

    def repoint(
        self, jobs: Sequence[Job], new_ids: Mapping[str, Sequence[str]], also_after: Sequence[str] = ()
    ) -> list[ActionResult]:
        return self._editor.repoint(jobs, new_ids, also_after)

    def met_dependencies(self, jobs: Sequence[Job]) -> dict[str, tuple[str, ...]]:
        return self._lineage.met(jobs)

    def queues(self) -> list[str]:
        return [name.rstrip("*") for name in self._site.partitions()]

    def read_directives(self, text: str) -> ScriptRequest:
        return self._submitter.read_directives(text)

    def plan(self, request: Request) -> Plan:
        return self._submitter.plan(request)

    def logs_replaced_by(self, plan: Plan, jobs: Sequence[Job]) -> list[str]:
        from oartui.schedulers.slurm.submit.logs import logs_replaced_by  # as for the submitter

        return logs_replaced_by(plan, jobs, self._site, self.transport.user)

    def appends_to_logs(self, job: Job) -> bool:
        return self._site.appends_to_logs(self._origins.of(job, job.command).options.get("open-mode"))

    def submit(self, plan: Plan) -> Receipt:
        return self._submitter.submit(plan)

    def first_submitted(self, job: Job) -> datetime | None:
        first = self._runs.first_submitted(job)
        if first is None and "spec" not in self._notebook.recall_job(job):
            return job.submitted
        return first  # without accounting, the latest submission under this id: its notes show that it is the same

    def typed_words(self, jobs: Sequence[Job]) -> dict[str, Sequence[str]]:
        return {job_id: summary.words for job_id, summary in self._origins.summaries(jobs).items()}

    def rebuild(self, job: Job, tasks: Sequence[Job], submitted: JobSpec | None) -> Rebuilt:
        from oartui.schedulers.slurm.submit.recover import Rebuilder  # as for the submitter

        self._commands.await_accounting([job])
        rebuilder = Rebuilder(self.transport, self._site, self._origins)
        return rebuilder.rebuild(job, tasks, submitted, self._notebook.recall_job(job))

    def shell_command(self, job: Job) -> list[str]:
        return shell_in(job)

    def interactive_command(self, request: Request) -> list[str]:
        return self._submitter.interactive_command(request)
