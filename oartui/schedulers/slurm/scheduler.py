"""Slurm, from 20.11 on."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timedelta, timezone
from typing import Any

from oartui.model.action import Action, ActionResult
from oartui.model.errors import InputError, SchedulerError
from oartui.model.job import Job, State, Usage, id_order
from oartui.model.node import Booking
from oartui.model.spec import Plan, Reading, Receipt, Request
from oartui.schedulers.interface import Capability, Cursor, Listing, NodeListing, Scheduler
from oartui.schedulers.slurm import usage
from oartui.schedulers.slurm.actions import Change
from oartui.schedulers.slurm.jobs import OWN_NUMBER, REST
from oartui.schedulers.slurm.log_paths import default_pattern
from oartui.schedulers.slurm.nodes import bookings
from oartui.schedulers.slurm.queries.finder import Queries
from oartui.schedulers.slurm.records import QUERY_ENV, base_id
from oartui.schedulers.slurm.submit import checks, directives, recover
from oartui.schedulers.slurm.submit.options import as_words
from oartui.schedulers.slurm.submit.plan import SlurmPlan, options_for, plan_submission
from oartui.schedulers.slurm.values import task_numbers
from oartui.settings.values import Settings
from oartui.transport.base import Reply, Transport

_LOGIN_SHELL = ("--pty", "sh", "-c", 'exec "${SHELL:-sh}" -l')
_BATCH_ONLY = ("array", "output", "error", "hold")


class Slurm(Scheduler):
    title = "Slurm"
    # Suspending a job and giving it more time are for administrators.
    capabilities = frozenset(Capability) - {Capability.CHECKPOINT, Capability.SUSPEND, Capability.EXTEND}
    id_pattern = re.compile(rf"[1-9][0-9]{{0,8}}(_(0|[1-9][0-9]{{0,6}}|{REST})|\+(0|[1-9][0-9]{{0,2}}))?")
    id_example = "4402 or 4410_3"
    batch_size = 1000
    directive = "#SBATCH"
    # The counts look like 4(x2),2.
    hosts_command = (
        'scontrol show hostnames | awk -v counts="$SLURM_JOB_CPUS_PER_NODE" \'BEGIN { split(counts, groups, ",") } '
        '{ if (!left--) { left = split(groups[++g], part, "x") > 1 ? part[2] - 1 : 0 } '
        "for (i = 0; i < part[1] + 0; i++) print }'"
    )
    options_example = "--qos long --constraint avx512"

    def __init__(self, transport: Transport, settings: Settings) -> None:
        super().__init__(transport, settings)
        self._queries = Queries(transport, self.notes)
        self._limits: dict[str, timedelta | None] | None = None

    def _ask(self, argv: Sequence[str]) -> Reply:
        return self.transport.run(argv, env=QUERY_ENV)

    def version(self) -> str | None:
        match = re.search(r"^slurm\S* ([0-9]\S*)", self._ask(["squeue", "--version"]).stdout, re.MULTILINE)
        return match[1] if match else None

    def limitations(self) -> list[str]:
        off = "Slurm keeps no accounting here, so a job shows only for some minutes after its end, and without usage."
        return [off] if self._queries.accounting_is_off else []

    def listing(self, user: str | None, after: Cursor | None = None) -> Listing:
        return self._queries.listing(user)

    def history(self, user: str | None, since: datetime, until: datetime | None = None) -> Listing:
        return self._queries.history(user, since, until)

    def details(self, ids: Sequence[str]) -> Listing:
        listing = self._queries.details([self.check_id(job_id) for job_id in ids])
        if len(ids) == 1:
            listing.jobs = [self._with_default_log(job) for job in listing.jobs]
        return listing

    def _with_default_log(self, job: Job) -> Job:
        """Accounting has no log paths, but a file of the default name can only be this job's."""
        if job.stdout or not (job.finished and job.started and job.workdir):
            return job
        name = default_pattern(False).replace("%j", job.id if job.array_id else _own_number(job))
        return replace(job, stdout=self._file(name, job.workdir))

    def _file(self, path: str, folder: str | None) -> str | None:
        with suppress(OSError, ValueError):
            if self.transport.stat(path := self.transport.absolute(path, folder)).kind == "file":
                return path
        return None

    def tasks(self, array_ids: Sequence[str]) -> Listing:
        return self._queries.tasks([self.check_id(array_id) for array_id in array_ids])

    def act(self, action: Action, ids: Sequence[str]) -> list[ActionResult]:
        if action in (Action.SUSPEND, Action.CHECKPOINT):
            raise self.lacks(Capability[action.name])
        results = self._change(ids).act(action)
        self.notes.save()
        return results

    def signal(self, ids: Sequence[str], number: int) -> list[ActionResult]:
        return self._change(ids).signal(number)

    def _change(self, ids: Sequence[str]) -> Change:
        return Change(self.transport, self._queries, [self.check_id(job_id) for job_id in ids])

    def usage(self, job: Job) -> Usage | None:
        if job.started is None:
            return None
        number, ended, running = _own_number(job), "", ""
        if not self._queries.accounting_is_off and self.transport.has_command("sacct"):
            ended = self._ask(usage.ended_steps_command(number)).stdout
        if job.state is State.RUNNING and job.user == self.transport.user:
            running = self._ask(usage.running_steps_command(number)).stdout
        return usage.parse_usage(number, ended, running)

    def stored_script(self, job: Job) -> str | None:
        """scontrol exits 0 even when it refuses. Accounting has scripts from 21.08 on, if the site wants that."""
        number = _own_number(job)
        text = self._ask(["scontrol", "write", "batch_script", number, "-"]).stdout
        if not text.startswith("#!") and job.finished and self.transport.has_command("sacct"):
            reply = self._ask(["sacct", "-j", job.id if job.array_id else number, "--batch-script"])
            text = (re.split(r"(?:^|\n)Batch Script for \S+\n-+\n", reply.stdout)[1:] or [""])[0].rstrip("\n") + "\n"
        return text if text.startswith("#!") else None

    def nodes(self) -> NodeListing:
        return self._queries.nodes()

    def bookings(self, until: datetime) -> list[Booking]:
        reply = self._ask(bookings.RESERVATIONS_COMMAND)
        if reply.status:
            raise reply.failure()
        found = (*self._queries.bookings(), *bookings.reservations(reply.stdout))
        return [booking for booking in found if booking.is_running or booking.start < until]

    def queues(self) -> list[str]:
        return [name.rstrip("*") for name in self._partitions()]

    def _partitions(self) -> dict[str, timedelta | None]:
        if self._limits is None:
            reply = self._ask(checks.PARTITIONS_COMMAND)
            if reply.status:
                raise reply.failure()
            self._limits = checks.parse_partitions(reply.stdout)
        return self._limits

    def read_directives(self, text: str) -> Reading:
        return directives.read(text)

    def plan(self, request: Request) -> Plan:
        if request.after_ok:
            request = checks.without_met_dependencies(request, self._awaited(request.after_ok))
        plan = checks.with_log_folders_checked(plan_submission(request, self.transport.user), self.version)
        if "time" in plan.options:
            with suppress(SchedulerError):  # the submission will say so
                return checks.with_time_checked(plan, self._partitions())
        return plan

    def _awaited(self, ids: Sequence[str]) -> dict[str, list[Job]]:
        listing = self._queries.details(ids)
        if listing.unreadable:
            raise SchedulerError(listing.warnings[0])
        awaited = {job.id: [job] for job in listing.jobs}
        tasks = self._queries.tasks([job_id for job_id in ids if job_id not in awaited]).jobs
        return {i: awaited.get(i) or [task for task in tasks if task.array_id == i] for i in ids}

    def submit(self, plan: Plan) -> Receipt:
        if not isinstance(plan, SlurmPlan):
            raise InputError("This plan was not made for Slurm.")
        reply = self.transport.run(plan.argv, cwd=plan.cwd, stdin=plan.stdin, changes=True)
        number, notes = checks.parse_receipt(reply)
        # The controller is asked what it made: SBATCH_* variables and the site's plugins have a say too.
        records = []
        with suppress(SchedulerError):
            records = self._queries.queued([number], Listing())
        ids: set[str] = set()
        for record in records:
            self._queries.reader.keep(record, plan.remembered)
            self._queries.reader.jobs(record, ())
            ids.update([f"{number}_{index}" for index in record.indices] or [record.id])
        if not records:
            self.notes.keep(number, datetime.now(timezone.utc), plan.remembered)
            ids = {f"{number}_{index}" for index in task_numbers(plan.options.get("array") or "") or ()} or {number}
        self.notes.save()
        self._queries.forget_listed()
        return Receipt(tuple(sorted(ids, key=id_order)), notes)

    def recover(self, job: Job) -> Reading:
        known: Mapping[str, Any] = {}
        if job.user == self.transport.user:
            known = self.notes.recall(job.array_id or job.id, job.submitted)
        if "spec" in known:
            return recover.as_submitted(job, known["spec"])
        stored = None if job.command else self.stored_script(job)
        spec = super().recover(job).spec
        return recover.as_reported(job, spec, known, stored, lambda path: self._file(path, job.workdir))

    def shell_command(self, job: Job) -> list[str]:
        # Without --overlap it would wait for the job's own steps to end.
        return ["srun", f"--jobid={_own_number(job)}", "--overlap", "--nodes=1", "--ntasks=1", *_LOGIN_SHELL]

    def interactive_command(self, request: Request) -> list[str]:
        options, _ = options_for(request, directives.Directives(""))
        options = {"chdir": request.cwd} | {name: value for name, value in options.items() if name not in _BATCH_ONLY}
        return ["srun", *as_words(options), *_LOGIN_SHELL]


def _own_number(job: Job) -> str:
    """A task has a number of its own once it has left its array's record."""
    return dict(job.facts).get(OWN_NUMBER) or base_id(job.id)
