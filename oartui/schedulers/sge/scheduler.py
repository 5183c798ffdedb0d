"""Grid Engine: Son of Grid Engine, and its relatives from Sun, Univa and Altair."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import datetime, timezone
from itertools import chain, islice
from typing import TYPE_CHECKING

from oartui.model.action import Action, ActionResult
from oartui.model.errors import InputError, ParseError, SchedulerError
from oartui.model.job import Job
from oartui.model.node import Booking
from oartui.model.spec import Plan, Reading, Receipt, Request
from oartui.model.text import excerpt
from oartui.schedulers.common.batching import act_in_batches
from oartui.schedulers.interface import MOST_TASKS_LISTED, Capability, Cursor, Listing, NodeListing, Scheduler
from oartui.schedulers.sge.ids import ID, parse_ranges, split_id, task_id
from oartui.schedulers.sge.jobs.description import recovered, spec_of
from oartui.schedulers.sge.jobs.table import Table, as_task
from oartui.schedulers.sge.log_paths import Folders
from oartui.schedulers.sge.notes import Ledger, Notes
from oartui.schedulers.sge.queries.commands import Queries
from oartui.schedulers.sge.queries.lookup import Lookup, Sources
from oartui.schedulers.sge.records.accounting import requests_of
from oartui.schedulers.sge.records.rows import Rows, parse_rows
from oartui.schedulers.sge.site import Site
from oartui.settings.values import Settings
from oartui.transport.base import Transport

if TYPE_CHECKING:
    from oartui.schedulers.sge.submit.plan import Submission

_BANNER = re.compile(r"(\S+) ([0-9]\S*).*\nusage: qstat")
_USER = re.compile(r"[^\s,*@-][^\s,*]*")
_IDS_PER_ACTION = 20_000
_MOST_SIGHTED = 200_000


class GridEngine(Scheduler):
    title = "Grid Engine"
    capabilities = frozenset(
        {
            Capability.QUEUES,
            Capability.PROJECTS,
            Capability.SEVERAL_NODES,
            Capability.GPUS,
            Capability.MEMORY,
            Capability.USAGE,
            Capability.SUSPEND,
            Capability.INTERACTIVE,
        }
    )
    id_pattern = ID
    id_example = "4402 or 4402.3"
    batch_size = 1000
    directive = "#$"
    hosts_command = """[ -f "$PE_HOSTFILE" ] && awk '{while ($2-- > 0) print $1}' "$PE_HOSTFILE" || uname -n"""
    options_example = "-l arch=lx-amd64 -m e"

    def __init__(self, transport: Transport, settings: Settings) -> None:
        super().__init__(transport, settings)
        self._queries = Queries(transport)
        self._site = Site(transport, settings)
        self._ledger = Ledger(self.notes, transport.user)
        self._sources = Sources(
            transport.user, self._queries, self._ledger, Table(), self._site, Folders(transport), {}
        )
        self._last_rows: Rows | None = None

    def now(self) -> datetime:
        return datetime.now(timezone.utc).replace(microsecond=0)

    def is_installed(self) -> bool:
        try:
            return self.version() is not None
        except SchedulerError:
            return False

    def version(self) -> str | None:
        reply = self._queries.run("qstat", "-help")
        match = _BANNER.match(reply.stdout or reply.stderr)
        return f"{match[2]} ({match[1]})" if match else None

    def limitations(self) -> list[str]:
        problem = self._queries.accounting_problem
        return [f"There is no history, and how jobs ended is unknown: {problem}."] if problem else []

    def check_id(self, job_id: str) -> str:
        with suppress(ParseError):
            split_id(super().check_id(job_id))
            return job_id
        raise InputError(f"{excerpt(job_id)} is not a job id: its range of tasks runs backwards.")

    def listing(self, user: str | None, after: Cursor | None = None) -> Listing:
        earlier, sources = self._last_rows, self._sources
        rows = self._queries.rows([_checked(user) or "*"], earlier)
        jobs = sources.table.jobs(rows)
        if user in (None, self.transport.user):
            jobs += self._came_and_went(rows, earlier) if earlier else ()
            self._last_rows = rows
        unreadable = set(rows.faults)
        for number in rows.faults:
            unreadable.update(job.id for job in sources.table.tasks(sources.sighted.get(number, ())))
        if len(sources.sighted) > _MOST_SIGHTED:
            sources.sighted.clear()
        sources.sighted.update({number: live for number in rows.by_number if (live := rows.live(number))})
        return Listing(jobs, list(rows.faults.values()), unreadable, has_endings=self._queries.has_zombies)

    def _came_and_went(self, rows: Rows, earlier: Rows) -> Iterator[Job]:
        """Naming them here spares the caller a regular search of the accounting."""
        for row in rows:
            if not row.job.left_queue or row.job.user != self.transport.user:
                continue
            before = earlier.by_number.get(row.job.id, [])
            if row not in before:
                notes = Notes(self._ledger.recall(row.job.id, row.job.submitted))
                tasks = (task for task in chain(*row.tasks) if "only" not in notes.values or notes.has(task))
                new = (task for task in tasks if not any(other.has(task) for other in before))
                yield from (as_task(row.job, task) for task in islice(new, MOST_TASKS_LISTED))

    def history(self, user: str | None, since: datetime, until: datetime | None = None) -> Listing:
        listing = Lookup(self._sources, self.now()).history(_checked(user), since)
        listing.jobs = [job for job in listing.jobs if job.ended and since <= job.ended <= (until or job.ended)]
        return listing

    def details(self, ids: Sequence[str]) -> Listing:
        ids = [self.check_id(job_id) for job_id in dict.fromkeys(ids)]
        if not ids:
            return Listing()
        lookup = Lookup(self._sources, self.now())
        lookup.ask_queue(dict.fromkeys(job_id.partition(".")[0] for job_id in ids))
        lookup.ask_accounting(lookup.gone(ids))
        return lookup.jobs(ids)

    def tasks(self, array_ids: Sequence[str]) -> Listing:
        numbers = [number for number in dict.fromkeys(map(self.check_id, array_ids)) if "." not in number]
        if not numbers:
            return Listing()
        lookup = Lookup(self._sources, self.now())
        lookup.ask_queue(numbers)
        lookup.ask_accounting([number for number in numbers if lookup.has_lost_tasks(number)])
        return lookup.jobs([job_id for number in numbers for job_id in lookup.tasks(number)], with_raw=False)

    def act(self, action: Action, ids: Sequence[str]) -> list[ActionResult]:
        from oartui.schedulers.sge.actions.change import act

        if action is Action.CHECKPOINT:
            raise self.lacks(Capability.CHECKPOINT)
        checked = [self.check_id(job_id) for job_id in ids]
        return act_in_batches(
            checked, _IDS_PER_ACTION, lambda batch: act(action, batch, self.transport, self._sources, self.now())
        )

    def plan(self, request: Request) -> Plan:
        from oartui.schedulers.sge.submit.plan import plan_submission

        return plan_submission(request, self._site, self.transport.user, self.transport.home)

    def submit(self, plan: Plan) -> Receipt:
        from oartui.schedulers.sge.submit.plan import Submission
        from oartui.schedulers.sge.submit.receipt import parse_receipt

        assert isinstance(plan, Submission)
        reply = self.transport.run(plan.argv, cwd=plan.cwd, stdin=plan.stdin, changes=True)
        number, tasks, notes = parse_receipt(reply)
        submitted, seen = self.now(), {}
        # The record has qmaster's own time, and what the site's defaults have changed.
        with suppress(SchedulerError):
            if record := self._queries.records([number]).get(number):
                submitted, seen = record.submitted or submitted, record.notes()
        self._ledger.keep(number, submitted, {**seen, **plan.remembered, "tasks": tasks or seen.get("tasks", "")})
        self._ledger.save()
        [sent] = parse_ranges(tasks)
        if plan.only_tasks:
            notes += self._drop_spare_tasks(number, sent, plan)
        return Receipt(tuple(task_id(number, task) for task in plan.only_tasks or sent), notes)

    def _drop_spare_tasks(self, number: str, sent: range, plan: "Submission") -> tuple[str, ...]:
        from oartui.schedulers.sge.actions.change import send
        from oartui.schedulers.sge.actions.replies import answer_for, arguments

        spare = set(sent) - set(plan.only_tasks)
        try:
            answers = send(self.transport, ["qdel"], arguments(number, spare))
            if not all((answer := answer_for(answers, number, task)) and answer.ok for task in spare):
                raise SchedulerError("qdel left some of them")
            if not plan.stays_held and not send(self.transport, ["qrls"], [number]):
                raise SchedulerError("qrls did not answer")
        except SchedulerError as error:
            return (f"Array {number} is held, and may have tasks that you did not ask for ({error}): check it.",)
        return ()

    def nodes(self) -> NodeListing:
        from oartui.schedulers.sge.nodes import gpus_by_host, parse_hosts
        from oartui.schedulers.sge.submit.options import Options

        hosts, gpu = self._queries.hosts(), None
        with suppress(InputError):  # the site counts no GPUs, or in several ways
            gpu = self._site.resource("gpus", Options())
        placed = self._queries.placed(gpu.name if gpu else None)
        rows = parse_rows(placed)
        listing = parse_hosts(hosts, rows, gpus_by_host(placed, rows, gpu) if gpu else {})
        listing.warnings += rows.faults.values()
        return listing

    def bookings(self, until: datetime) -> list[Booking]:
        """Not from `listing`, which has only the first host of a parallel job."""
        from oartui.schedulers.sge.nodes import running

        return list(running(parse_rows(self._queries.placed())))

    def queues(self) -> list[str]:
        return self._site.queues()

    def read_directives(self, text: str) -> Reading:
        from oartui.schedulers.sge.submit.directives import scan

        found = scan(text)
        return Reading(spec_of(found.options, self._site)[0], (*found.faults, *found.notes))

    def recover(self, job: Job) -> Reading:
        values = self._ledger.recall(job.array_id or job.id, job.submitted)
        return recovered(job, Notes(values or {"seen": requests_of(job.raw or {}).words()}), self._site)

    def interactive_command(self, request: Request) -> list[str]:
        from oartui.schedulers.sge.submit.plan import plan_interactive

        return plan_interactive(request, self._site, self.transport.user, self.transport.home)


def _checked(user: str | None) -> str | None:
    if user is not None and not _USER.fullmatch(user):
        raise InputError(f"{excerpt(user)} is not a user name.")
    return user
