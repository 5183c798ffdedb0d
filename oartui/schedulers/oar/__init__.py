"""OAR 2.5, 2.6 and 3."""

import re
from collections.abc import Callable, Mapping, Sequence
from datetime import datetime
from typing import Any, TypeVar

from oartui.config import Settings
from oartui.model.action import Action, ActionResult
from oartui.model.errors import SchedulerError
from oartui.model.spec import Plan, Receipt, Request
from oartui.schedulers.base import Capability, Listing, Scheduler, act_in_batches, batches
from oartui.schedulers.oar.actions import PROGRAMS, parse_action_reply
from oartui.schedulers.oar.dialects import QUERY_ENV, Dialect, IsOar3Error, Oar2, Oar3
from oartui.schedulers.oar.endings import ENDED
from oartui.schedulers.oar.planning import plan_submission
from oartui.schedulers.oar.receipts import parse_receipt
from oartui.schedulers.oar.records import jobs_from_records, unconfirmed_arrays
from oartui.transport.base import Transport

T = TypeVar("T")
_IDS_PER_CALL = 200


class Oar(Scheduler):
    title = "OAR"
    capabilities = frozenset({Capability.QUEUES, Capability.PROJECTS, Capability.SEVERAL_NODES})
    id_pattern = re.compile(r"[1-9][0-9]{0,17}")

    def __init__(self, transport: Transport, settings: Settings) -> None:
        super().__init__(transport, settings)
        # Asking for the version first would delay the first rows, so OAR 2 is assumed until it is denied.
        self._dialect: Dialect = Oar2(transport)
        self._listed_arrays: set[str] = set()
        self._gpu_is_flag: bool | None = None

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

    def listing(self, user: str | None, newest_seen: str | None = None) -> Listing:
        listing = self._ask(lambda dialect: dialect.listing(user, newest_seen))
        self._listed_arrays = {job.array_id for job in listing.jobs if job.array_id}
        return listing

    def history(self, user: str | None, since: datetime, until: datetime | None = None) -> Listing:
        return self._ask(lambda dialect: dialect.history(user, since, until))

    def tasks(self, array_ids: Sequence[str]) -> Listing:
        return self._ask(lambda dialect: dialect.tasks([self.check_id(array_id) for array_id in array_ids]))

    def details(self, ids: Sequence[str]) -> Listing:
        listing = Listing()
        for batch in batches(ids, _IDS_PER_CALL):
            listing.extend(self._details(batch))
        return listing

    def _details(self, ids: Sequence[str]) -> Listing:
        found = self._ask(lambda dialect: dialect.records(ids))
        records = {job_id: found[job_id] for job_id in ids if job_id in found}
        arrays, possible = unconfirmed_arrays(records)
        arrays |= possible & self._listed_arrays
        if possible - arrays:
            arrays |= self._dialect.with_siblings(possible - arrays)
        return jobs_from_records(records, arrays, gpu_is_flag=self._misuses_gpu_flag(records))

    def _misuses_gpu_flag(self, records: Mapping[str, Any]) -> bool:
        """Where `gpu` is YES or NO, `-l gpu=1` is accepted and asks for no GPU at all."""
        if self._gpu_is_flag is None and any(
            "/gpu=" in str(fields.get("wanted_resources")) for fields in records.values() if isinstance(fields, dict)
        ):
            flagged = "CAST(gpu AS CHAR(3)) IN ('YES','NO')"
            reply = self.transport.run(["oarnodes", "-l", "--sql", flagged], env=QUERY_ENV)
            self._gpu_is_flag = reply.status == 0 and bool(reply.stdout.strip())
        return bool(self._gpu_is_flag)

    def act(self, action: Action, ids: Sequence[str]) -> list[ActionResult]:
        return act_in_batches(ids, _IDS_PER_CALL, lambda batch: self._act(action, batch))

    def _act(self, action: Action, ids: Sequence[str]) -> list[ActionResult]:
        # oardel accepts a finished job and blames the user for an unknown one. Asking first also keeps
        # an outage from swallowing the request, which OAR 2 would carry out whenever the database is back.
        states = self._states_before_a_change(ids)
        live = [job_id for job_id in ids if job_id in states and states[job_id] not in ENDED]

        def send(batch: Sequence[str]) -> list[ActionResult]:
            return parse_action_reply(action, batch, self.transport.run([PROGRAMS[action], *batch], changes=True))

        size = _IDS_PER_CALL if action is Action.DELETE else self._dialect.hold_batch_size
        answers = {result.id: result for result in act_in_batches(live, size, send)}
        return [
            answers.get(job_id)
            or ActionResult(job_id, False, "has already ended" if job_id in states else "no such job")
            for job_id in ids
        ]

    def plan(self, request: Request) -> Plan:
        return plan_submission(request)

    def submit(self, plan: Plan) -> Receipt:
        # With the database down, oarsub waits in silence and submits later, long after we gave up.
        self._states_before_a_change(["1"])
        return parse_receipt(self.transport.run(plan.argv, changes=True))

    def _states_before_a_change(self, ids: Sequence[str]) -> dict[str, Any]:
        try:
            return self._ask(lambda dialect: dialect.states(ids))
        except SchedulerError as error:
            raise SchedulerError(f"{str(error).rstrip('.')}. The request was not sent.") from None
