"""OAR 2.5, 2.6 and 3."""

import re
import time
from collections.abc import Callable, Sequence
from datetime import datetime, timedelta
from typing import Any, TypeVar

from more_itertools import sliced

from oartui.model.action import Action, ActionResult
from oartui.model.errors import SchedulerError
from oartui.model.exits import signal_name
from oartui.model.job import Job
from oartui.model.node import Booking
from oartui.model.spec import Plan, Reading, Receipt, Request
from oartui.model.times import hms
from oartui.schedulers.common.batching import act_in_batches
from oartui.schedulers.interface import Capability, Cursor, Listing, NodeListing, Scheduler
from oartui.schedulers.oar.actions import (
    COMMANDS,
    allows_more_walltime,
    has_pending_walltime,
    parse_action_reply,
    walltime_refusal,
)
from oartui.schedulers.oar.jobs import jobs_from_records, unconfirmed_arrays
from oartui.schedulers.oar.queries.dialects import QUERY_ENV, Dialect, IsOar3Error, Oar2, Oar3
from oartui.schedulers.oar.site import Site
from oartui.schedulers.oar.states import ENDED
from oartui.schedulers.oar.submit.receipt import parse_receipt
from oartui.settings.values import Settings
from oartui.transport.base import Transport

T = TypeVar("T")
_IDS_PER_CALL = 200
_RECORDS_PER_CALL = 1000
_WALLTIME_PAUSES = (1, 2, 3, 4)


class Oar(Scheduler):
    title = "OAR"
    capabilities = frozenset(Capability) - {Capability.AFTER_OK, Capability.USAGE}
    directive = "#OAR"
    verbatim_directives = True
    remote_shell = "oarsh"
    hosts_command = 'cat "$OAR_NODEFILE"'
    options_example = "-t besteffort  -p \"gpu='YES'\"  -r '2027-01-05 19:00:00'  -l core=12"
    id_pattern = re.compile(r"[1-9][0-9]{0,17}")

    def __init__(self, transport: Transport, settings: Settings) -> None:
        super().__init__(transport, settings)
        # Asking for the version first would delay the first rows, so OAR 2 is assumed until it is denied.
        self._dialect: Dialect = Oar2(transport)
        self._listed_arrays: set[str] = set()
        self._extendable: dict[str, bool] = {}
        self._lacks_json = False
        self._site = Site(transport, settings)

    def _ask(self, query: Callable[[Dialect], T]) -> T:
        try:
            return query(self._dialect)
        except IsOar3Error:
            self._dialect = Oar3(self.transport)
            return query(self._dialect)

    def version(self) -> str | None:
        reply = self.transport.run(["oarstat", "-V"], env=QUERY_ENV)
        match = re.search(r"OAR version ?: ?(\S+)", reply.stdout)
        return match[1] if match else None

    def listing(self, user: str | None, after: Cursor | None = None) -> Listing:
        listing = self._ask(lambda dialect: dialect.listing(user, after.newest_id if after else None))
        self._listed_arrays = {job.array_id for job in listing.jobs if job.array_id}
        return listing

    def history(self, user: str | None, since: datetime, until: datetime | None = None) -> Listing:
        return self._ask(lambda dialect: dialect.history(user, since, until))

    def tasks(self, array_ids: Sequence[str]) -> Listing:
        return self._ask(lambda dialect: dialect.tasks([self.check_id(array_id) for array_id in array_ids]))

    def details(self, ids: Sequence[str]) -> Listing:
        listing = Listing()
        for batch in sliced(ids, _RECORDS_PER_CALL):
            listing.extend(self._details(batch))
        return listing

    def _details(self, ids: Sequence[str]) -> Listing:
        found = self._ask(lambda dialect: dialect.records(ids))
        records = {job_id: found[job_id] for job_id in ids if job_id in found}
        arrays, possible = unconfirmed_arrays(records)
        arrays |= possible & self._listed_arrays
        if possible - arrays:
            arrays |= self._dialect.with_siblings(possible - arrays)
        asks_gpus = any("/gpu=" in str(f.get("wanted_resources")) for f in records.values() if isinstance(f, dict))
        return jobs_from_records(records, arrays, gpu_is_flag=asks_gpus and self._site.gpu_is_flag)

    def nodes(self) -> NodeListing:
        from oartui.schedulers.oar import nodes

        self.states(["1"])  # settles the dialect, and fails at once if the database is down
        reply = self.transport.run(["oarnodes", "-J"], env=QUERY_ENV)
        self._lacks_json = "JSON module" in reply.stderr
        reply = self.transport.run(["oarnodes"], env=QUERY_ENV) if self._lacks_json else reply
        if reply.status != 0:
            raise reply.failure()
        resources = (nodes.parse_resources_text if self._lacks_json else nodes.parse_resources)(reply.stdout)
        if isinstance(self._dialect, Oar3):  # its oarnodes does not say what is in use
            users = self._dialect.jobs_by_resource()
            resources = [{**resource, "jobs": users.get(str(resource.get("id")))} for resource in resources]
        return nodes.nodes_from(resources, time.time(), self.settings.oar)

    def bookings(self, until: datetime) -> list[Booking]:
        from oartui.schedulers.oar.nodes import parse_plan

        if not isinstance(self._dialect, Oar2) or self._lacks_json:
            return super().bookings(until)
        reply = self._dialect.plan(until)
        if reply.status == 255:  # OAR 2.6 cannot give its plan where no cpusets are configured
            return super().bookings(until)
        if reply.status != 0:
            raise reply.failure()
        return parse_plan(reply.stdout, self.ids_where("state = 'Waiting' AND reservation = 'Scheduled'"))

    def queues(self) -> list[str]:
        """OAR shows its queues to administrators alone."""
        return ["default", "besteffort"]

    def act(self, action: Action, ids: Sequence[str]) -> list[ActionResult]:
        return act_in_batches(ids, _IDS_PER_CALL, lambda batch: self._act(action.value, COMMANDS[action], batch))

    def signal(self, ids: Sequence[str], number: int) -> list[ActionResult]:
        command = ("oardel", "-s", str(number))
        return act_in_batches(ids, 20, lambda batch: self._act(signal_name(number), command, batch))

    def _act(self, what: str, command: Sequence[str], ids: Sequence[str]) -> list[ActionResult]:
        # oardel accepts a finished job and blames the user for an unknown one. Asking first also keeps
        # an outage from swallowing the request, which OAR 2 would carry out whenever the database is back.
        states = self._states_before_a_change(ids)
        live = [job_id for job_id in ids if job_id in states and states[job_id] not in ENDED]

        def send(batch: Sequence[str]) -> list[ActionResult]:
            return parse_action_reply(what, batch, self.transport.run([*command, *batch], changes=True))

        size = _IDS_PER_CALL if command[0] == "oardel" else self._dialect.hold_batch_size
        answers = {result.id: result for result in act_in_batches(live, size, send)}
        return [
            answers.get(job_id)
            or ActionResult(job_id, False, "has already ended" if job_id in states else "no such job")
            for job_id in ids
        ]

    def can_extend(self, job: Job) -> bool:
        if job.id not in self._extendable:
            status = self.transport.run(["oarwalltime", job.id], env=QUERY_ENV)
            self._extendable[job.id] = allows_more_walltime(status)
        return self._extendable[job.id]

    def extend(self, job: Job, extra: timedelta) -> ActionResult:
        self._states_before_a_change([job.id])
        if refusal := walltime_refusal(self.transport.run(["oarwalltime", job.id, f"+{hms(extra)}"], changes=True)):
            return ActionResult(job.id, False, refusal)
        for pause in _WALLTIME_PAUSES:
            time.sleep(pause)
            if not has_pending_walltime(self.transport.run(["oarwalltime", job.id], env=QUERY_ENV)):
                now = [each.walltime for each in self.details([job.id]).jobs]
                if job.walltime is None or now != [job.walltime]:
                    return ActionResult(job.id, True, "granted")
        return ActionResult(job.id, True, "pending: OAR grants it if the resources stay free")

    def shell_command(self, job: Job) -> list[str]:
        return ["oarsub", "-C", job.id]

    def interactive_command(self, request: Request) -> list[str]:
        return [*self.plan(request).argv[:-1], "-I"]

    def read_directives(self, text: str) -> Reading:
        from oartui.schedulers.oar.submit.recover import read_directives

        return read_directives(text)

    def recover(self, job: Job) -> Reading:
        from oartui.schedulers.oar.submit.recover import recover

        return recover(job)

    def plan(self, request: Request) -> Plan:
        from oartui.schedulers.oar.submit.plan import plan_submission  # the first rows need none of these

        return plan_submission(request, self._site)

    def submit(self, plan: Plan) -> Receipt:
        self.check_answers()
        return parse_receipt(self.transport.run(plan.argv, changes=True))

    def check_answers(self) -> None:
        """With the database down, OAR 2's commands wait in silence and act later, long after we gave up."""
        self._states_before_a_change(["1"])

    def states(self, ids: Sequence[str]) -> dict[str, Any]:
        """OAR's own word, by id."""
        return self._ask(lambda dialect: dialect.states(ids))

    def ids_where(self, condition: str) -> list[str]:
        """Ended jobs included. The condition is SQL, so build it only from checked values."""
        return [job.id for job in self._ask(lambda dialect: dialect.where(condition)).jobs]

    def _states_before_a_change(self, ids: Sequence[str]) -> dict[str, Any]:
        try:
            return self.states(ids)
        except SchedulerError as error:
            raise SchedulerError(f"{str(error).rstrip('.')}. The request was not sent.") from None
