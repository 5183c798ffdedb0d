"""OAR 2.5, 2.6 and 3."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime, timedelta, timezone

from oartui.model.action import ActionResult, Order
from oartui.model.capability import Capability
from oartui.model.environment import Exports
from oartui.model.job import Job, State, id_order
from oartui.model.spec import JobSpec, Plan, Rebuilt, Receipt, Request, ScriptRequest
from oartui.model.standing import Standing
from oartui.model.usage import NodeAccess
from oartui.schedulers.common.actions import OrderSender
from oartui.schedulers.common.remembered import Remembered
from oartui.schedulers.common.room import Room
from oartui.schedulers.common.waiting import jobs_ahead, runs_into
from oartui.schedulers.interface import Cursor, Listing, NodeListing, Scheduler, Timeline
from oartui.schedulers.oar import usage
from oartui.schedulers.oar.actions import OarOrderSender
from oartui.schedulers.oar.edit import Editor
from oartui.schedulers.oar.queries.hosts import Hosts
from oartui.schedulers.oar.queries.more_time import MoreTime
from oartui.schedulers.oar.queries.oarstat import Oarstat
from oartui.schedulers.oar.queries.restarts import Restarts
from oartui.schedulers.oar.records.fields import JOB_ID
from oartui.schedulers.oar.site import Site
from oartui.schedulers.oar.submit.fields import OarFields
from oartui.schedulers.oar.values.replies import QUERY_ENV
from oartui.settings.values import Settings
from oartui.transport.base import Transport

_NO_PLAN = "This OAR does not show its plan, so the timeline has only the running jobs."
_PLAN_AHEAD = timedelta(days=90)
_MOST_PLACED = 2000


class Oar(Scheduler):
    """It has no `site_name`: OAR tells its users no name for the cluster, and they cannot read oar.conf."""

    title = "OAR"
    capabilities = frozenset(Capability) - {Capability.AFTER_OK, Capability.USAGE}
    directive = "#OAR"
    verbatim_directives = True
    remote_shell = "oarsh"
    hosts_command = 'cat "$OAR_NODEFILE"'
    options_example = "--checkpoint 600  --notify mail:me@example.org"
    option_fields = OarFields()
    id_pattern = JOB_ID

    def __init__(self, transport: Transport, settings: Settings) -> None:
        super().__init__(transport, settings)
        self._site = Site(transport, settings.oar)
        self.oarstat = Oarstat(transport, self._site)
        self._hosts = Hosts(transport, self.oarstat, settings.oar)
        self._restarts = Restarts(self.oarstat)
        self._more_time = MoreTime(transport, self.oarstat)
        self._editor = Editor(transport, self.oarstat)
        self._cluster_id = Remembered(self._ask_for_cluster_id)

    def cluster_id(self) -> str:
        return self._cluster_id.get()

    def _ask_for_cluster_id(self) -> str:
        self.oarstat.probe()  # with the database down, oarnodes would wait in silence
        return self._site.first_address()

    def version(self) -> str | None:
        return self.oarstat.version()

    def listing(self, user: str | None, after: Cursor | None = None) -> Listing:
        return self.oarstat.listing(user, after.newest_id if after else None)

    def history(self, user: str | None, since: datetime, until: datetime | None = None) -> Listing:
        return self.oarstat.history(user, since, until)

    def details(self, ids: Sequence[str]) -> Listing:
        return self._told_in_full(self.oarstat.details(ids))

    def _told_in_full(self, listing: Listing) -> Listing:
        listing.jobs = self._restarts.counted(listing.jobs)
        listing.jobs = self._more_time.noted(listing.jobs)
        return listing

    def tasks(self, array_ids: Sequence[str]) -> Listing:
        return self.oarstat.tasks([self.check_id(array_id) for array_id in array_ids])

    def node_access(self, job: Job) -> NodeAccess:
        return usage.node_access(job)

    def standing(self, since: datetime) -> Standing:
        user = self.transport.user
        ids = [job.id for job in (*self.listing(user).jobs, *self.history(user, since).jobs)]
        latest = self.oarstat.details(sorted(ids, key=id_order)[-10:]).jobs
        reply = self.transport.run(usage.accounting_command(user, since, datetime.now(timezone.utc)), env=QUERY_ENV)
        return usage.standing_from(reply.stdout, latest)

    def nodes(self) -> NodeListing:
        return self._hosts.nodes()

    def bookings(self, until: datetime) -> Timeline:
        planned = self._hosts.plan(until)
        if planned is None:
            return Timeline(self._hosts.marked(super().bookings(until).bookings), _NO_PLAN)
        return Timeline(self._hosts.marked(planned))

    def room(self, now: datetime, without: Job | None = None) -> Room:
        from oartui.schedulers.oar.room import OarRoom, taken_by  # few runs need it

        self.oarstat.probe()
        room = OarRoom(self._hosts.resources(), self._hosts.resources, now)
        left_out = without.id if without else None
        plan = self._hosts.planned_jobs(now + _PLAN_AHEAD)
        if plan is None:
            ids = [job.id for job in self.listing(None).jobs if job.id != left_out]
            room.take_without_a_plan(self.oarstat.details(ids[:_MOST_PLACED]).jobs)
            return room
        for planned in plan:
            if planned.booking.id != left_out:
                room.take(taken_by(planned))
        return room

    def comes_back_by_itself(self, job: Job) -> bool:
        return job.state is State.PREEMPTED and "idempotent" in job.types

    def why_waiting(self, job: Job, now: datetime) -> list[str]:
        if job.expected_start is None or job.is_reservation:
            return []
        planned = self._hosts.plan(job.expected_start + timedelta(minutes=1)) or []
        ahead = [each for each in planned if not each.is_running and each.start < job.expected_start]
        return jobs_ahead(sum(each.id != job.id for each in ahead), " in the plan") + runs_into(job, planned, now)

    def queues(self) -> list[str]:
        """OAR shows its queues to administrators alone."""
        return ["default", "besteffort"]

    def offers(self) -> dict[str, list[str]]:
        return self._hosts.offers

    def order_sender(self, order: Order) -> OrderSender:
        return OarOrderSender(order, self.transport, self.oarstat)

    def can_extend(self, job: Job) -> bool:
        return self._editor.can_extend(job)

    def extend(self, job: Job, extra: timedelta) -> ActionResult:
        result = self._editor.extend(job, extra)
        self._more_time.forget(job)
        return result

    def shell_command(self, job: Job) -> list[str]:
        return ["oarsub", "-C", job.id]

    def interactive_command(self, request: Request) -> list[str]:
        return [*self.plan(request).argv, "-I"]

    # Importing the rest of `submit` late saves 9 ms before the first listing.

    def read_directives(self, text: str) -> ScriptRequest:
        from oartui.schedulers.oar.submit.directives import read_directives

        return read_directives(text)

    def rebuild(self, job: Job, tasks: Sequence[Job], submitted: JobSpec | None) -> Rebuilt:
        from oartui.schedulers.oar.submit.recover import rebuild

        return rebuild(job, tasks, submitted, self.oarstat, self.transport)

    def plan(self, request: Request) -> Plan:
        from oartui.schedulers.oar.submit.plan import plan_submission

        return plan_submission(request, self._site, self.transport)

    def appends_to_logs(self, job: Job) -> bool:
        return True

    def submit(self, plan: Plan) -> Receipt:
        from oartui.schedulers.oar.submit.receipt import parse_receipt

        self.oarstat.check_before_a_change()
        receipt = parse_receipt(self.transport.run(plan.argv, changes=True))
        return replace(receipt, exports=Exports())
