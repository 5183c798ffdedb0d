"""Finding jobs: in the controller, which forgets them minutes after their end, and then in accounting."""

import time
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from typing import Any

from more_itertools import sliced

from oartui.model.errors import ParseError, SchedulerError
from oartui.model.job import ENDINGS, STARTED, WAITING, Job, State
from oartui.model.node import Booking
from oartui.model.text import excerpt
from oartui.schedulers import interface
from oartui.schedulers.interface import Listing, NodeListing
from oartui.schedulers.slurm.jobs import REST, JobReader
from oartui.schedulers.slurm.nodes.bookings import BOOKING_FIELDS, job_bookings
from oartui.schedulers.slurm.nodes.hosts import NODE_FIELDS, parse_nodes
from oartui.schedulers.slurm.records import (
    FULL_QUEUE_FIELDS,
    ID,
    QUERY_ENV,
    QUEUE_FIELDS,
    Layout,
    Record,
    base_id,
    ended_between,
)
from oartui.schedulers.slurm.states import state_of
from oartui.schedulers.slurm.values import spans, task_numbers
from oartui.store.notes import Notes
from oartui.transport.base import Transport

_IDS_PER_CALL = 2000
_DELETED = "deleted "
_ALIVE = STARTED | WAITING


class Queries:
    def __init__(self, transport: Transport, memory: Notes[Mapping[str, Any]]) -> None:
        self._transport, self._memory = transport, memory
        self._layout = Layout()
        self._listed: dict[int, list[Job]] = {}
        self._host_names: dict[str, str] | None = None
        self._node_fields: Sequence[str] = NODE_FIELDS
        self.reader = JobReader(memory, transport.user, self._host_name)
        self.accounting_is_off = False

    def listing(self, user: str | None) -> Listing:
        listing, earlier, listed = Listing(has_endings=True), self._listed, {}
        rows = self._queue_rows(QUEUE_FIELDS, [f"--user={user}"] if user else [])
        for row in rows:
            jobs = earlier.get(key := hash(self._layout.without_time_used(row)))
            if jobs is None:
                try:
                    record = self._layout.queue_record(row, QUEUE_FIELDS)
                except ParseError as error:
                    self._warn(row, error, listing)
                    continue
                jobs = [] if self._is_husk(record, ()) else self.reader.jobs(record)
            listed[key] = jobs
            listing.jobs += jobs
        if len(rows) > 1 and not listed:
            raise ParseError(f"No row of squeue can be read. {listing.warnings[0]}")
        arrays = {job.array_id for job in listing.jobs}
        listing.jobs = [job for job in listing.jobs if job.id not in arrays]
        self._listed = listed
        self._memory.save()
        return listing

    def forget_listed(self) -> None:
        self._listed = {}

    def history(self, user: str | None, since: datetime, until: datetime | None) -> Listing:
        listing = Listing()
        accounted = _ended(self._accounted(ended_between(user, since, until), listing))
        had_ended = {record.id for record in accounted}  # the controller may have requeued one
        queued = self._queued(QUEUE_FIELDS, [f"--user={user}"] if user else [], listing)
        records = [r for r in queued if r.array_id or r.id in had_ended or state_of(r.state) not in _ALIVE] + accounted
        self._add_jobs(records + self._deleted_tasks(records, {}), None, listing)
        listing.jobs = [
            job
            for job in listing.jobs
            if job.finished and since <= (job.ended or since) <= (until or job.ended or since)
        ]
        return listing

    def details(self, ids: Sequence[str]) -> Listing:
        listing, wanted = Listing(), set(ids)
        queued = self.queued(ids, listing, FULL_QUEUE_FIELDS)
        self._add_jobs(queued, wanted, listing)
        found = {job.id for job in listing.jobs} | {record.array_id for record in queued} | listing.unreadable
        missing = [job_id for job_id in ids if job_id not in found]
        # Only accounting knows who deleted a job.
        asked = missing + [job.id for job in listing.jobs if job.state is State.CANCELLED]
        try:
            accounted = self.accounted(asked, listing)
        except SchedulerError as error:
            accounted = []
            listing.warnings += (f"Cannot tell what became of {job_id}: {error}" for job_id in missing)
            listing.unreadable.update(missing)
        if asked:
            listing.jobs = []
            self._add_jobs(self._merged(queued, accounted), wanted, listing)
        found = {job.id for job in listing.jobs}
        arrays = {record.array_id for record in queued + accounted}
        spent = [i for i in missing if i.endswith(REST) and i not in found and base_id(i) in arrays]
        listing.jobs += map(_spent_rest, spent)
        listing.unreadable = listing.unreadable & wanted - found - set(spent)
        return listing

    def tasks(self, array_ids: Sequence[str]) -> Listing:
        listing = Listing()
        queued = self.queued(array_ids, listing)
        try:
            accounted = self.accounted(array_ids, listing)
        except SchedulerError as error:  # those that can still be acted on are all here
            accounted = []
            listing.warnings.append(f"Ended tasks may be missing: {error}")
        self._add_jobs([r for r in self._merged(queued, accounted) if r.array_id in array_ids], None, listing)
        return listing

    def queued(self, ids: Iterable[str], listing: Listing, fields: Sequence[str] = QUEUE_FIELDS) -> list[Record]:
        """The controller's records of these jobs and of their siblings."""
        return [record for chosen in _selections(ids) for record in self._queued(fields, chosen, listing)]

    def accounted(self, ids: Iterable[str], listing: Listing) -> list[Record]:
        return [record for chosen in _selections(ids) for record in self._accounted(chosen, listing)]

    def nodes(self) -> NodeListing:
        fields = self._node_fields
        reply = self._transport.run(self._layout.sinfo(fields), env=QUERY_ENV)
        if fields is NODE_FIELDS and f"format specification: {fields[-1]}" in reply.stderr:
            self._node_fields = fields[:-1]
            return self.nodes()
        rows = [row.split(self._layout.between) for row in self._layout.queue_rows(reply)]
        return parse_nodes(rows, len(fields), (booking for booking in self.bookings() if booking.is_running))

    def bookings(self) -> list[Booking]:
        return list(job_bookings(row.split(self._layout.between) for row in self._queue_rows(BOOKING_FIELDS, [])))

    def keep_deleted(self, record: Record, indices: Iterable[int]) -> None:
        self.reader.keep(record, {_DELETED + spans(indices): int(time.time())})

    def _queue_rows(self, fields: Sequence[str], selection: Sequence[str]) -> list[str]:
        return self._layout.queue_rows(self._transport.run(self._layout.squeue(fields, selection), env=QUERY_ENV))

    def _queued(self, fields: Sequence[str], selection: Sequence[str], listing: Listing) -> Iterator[Record]:
        """One at a time: history keeps few of a long queue's records."""
        rows = self._queue_rows(fields, selection)
        return self._readable(rows, lambda row: self._layout.queue_record(row, fields), listing)

    def _accounted(self, selection: Sequence[str], listing: Listing) -> list[Record]:
        if not self.accounting_is_off and self._transport.has_command("sacct"):
            reply = self._transport.run(self._layout.sacct(selection), env=QUERY_ENV)
            if "accounting storage is disabled" not in reply.stderr:
                rows = self._layout.accounting_rows(reply)
                return list(self._readable(rows, self._layout.accounting_record, listing))
        self.accounting_is_off = True
        return []

    def _readable(self, rows: list[str], read: Callable[[str], Record], listing: Listing) -> Iterator[Record]:
        for row in rows:
            try:
                yield read(row)
            except ParseError as error:
                self._warn(row, error, listing)

    def _warn(self, row: str, error: ParseError, listing: Listing) -> None:
        job_id = self._layout.id_of(row)
        listing.warnings.append(f"Cannot read Slurm's record of {excerpt(job_id)}: {error}.")
        if (match := ID.fullmatch(job_id)) and match[3]:
            indices = (task_numbers(match[3]) or [])[: interface.MOST_TASKS_LISTED]
            listing.unreadable.update(f"{match[1]}_{index}" for index in (*indices, REST))
        elif match:
            listing.unreadable.add(job_id)

    def _merged(self, queued: list[Record], accounted: list[Record]) -> list[Record]:
        """The controller is ahead of accounting, and has more to say."""
        deleters = {(r.id, r.submit): r for r in accounted if " by " in r.state}
        for place, record in enumerate(queued):
            if record.state == "CANCELLED" and (other := deleters.get((record.id, record.submit))) and other.raw:
                raw = {**(record.raw or {}), "UID": other.raw["UID"]}
                queued[place] = record._replace(state=other.state, raw=raw)
        records = queued + _ended(accounted)
        # Where both know an array, every task that ever ran has a record, so one without was deleted.
        complete = {base_id(r.id) for r in queued} & {base_id(r.id) for r in accounted}
        accounted_for: dict[str, set[int]] = {array_id: set() for array_id in complete}
        for record in queued + [r for r in accounted if not r.is_collapsed or state_of(r.state) in ENDINGS]:
            if record.array_id in accounted_for:
                accounted_for[record.array_id].update(record.indices)
        return records + self._deleted_tasks(records, accounted_for)

    def _deleted_tasks(self, records: list[Record], accounted_for: dict[str, set[int]]) -> list[Record]:
        """Slurm keeps no record of a task that was deleted out of a waiting array."""
        deleted = []
        siblings = {(base_id(r.id), r.submit): r for r in reversed(records) if r.array_id or self._is_husk(r, ())}
        for (array_id, _), sibling in siblings.items():
            known = self.reader.recall(sibling._replace(id=array_id))
            ends = {key.removeprefix(_DELETED): str(end) for key, end in known.items() if key.startswith(_DELETED)}
            if array_id in accounted_for:
                lost = set(task_numbers(known.get("tasks", "")) or ()) - accounted_for[array_id]
                ends.setdefault(spans(lost), "")
            never_ran = sibling._replace(state="CANCELLED", node_list="", dependency="", raw={})
            deleted += [never_ran._replace(id=f"{array_id}_[{tasks}]", end=end) for tasks, end in ends.items() if tasks]
        return deleted

    def _is_husk(self, record: Record, arrays: Collection[str | None]) -> bool:
        """An array whose last waiting tasks were deleted by number leaves a row that looks like a plain job."""
        if record.array_id or not record.state.startswith("CANCELLED"):
            return False
        return record.id in arrays or "tasks" in self.reader.recall(record)

    def _add_jobs(self, records: list[Record], wanted: Collection[str] | None, listing: Listing) -> None:
        """Of two records of a job the first counts, but that a task's own comes before a range that names it."""
        arrays = {record.array_id for record in records}
        jobs: dict[str, Job] = {}
        for record in sorted(records, key=lambda r: r.is_collapsed and state_of(r.state) in ENDINGS):
            is_wanted = wanted is None or record.is_collapsed or record.id in wanted
            if is_wanted and record.id not in jobs and not self._is_husk(record, arrays):
                for job in self.reader.jobs(record, wanted):
                    jobs.setdefault(job.id, job)
        listing.jobs += jobs.values()
        self._memory.save()

    def _host_name(self, node: str) -> str | None:
        """What %N stands for: the machine's own name, which need not be the node's."""
        if self._host_names is None or node not in self._host_names:
            names = {**(self._host_names or {}), node: ""}
            with suppress(SchedulerError):
                reply = self._transport.run(["sinfo", "-a", "-N", "-h", "-o", "%N %n"], env=QUERY_ENV)
                names.update(line.partition(" ")[::2] for line in reply.stdout.splitlines())
            self._host_names = names
        return self._host_names[node].strip().partition(".")[0] or None


def _selections(ids: Iterable[str]) -> Iterator[list[str]]:
    return (["-j", ",".join(batch)] for batch in sliced(list(dict.fromkeys(map(base_id, ids))), _IDS_PER_CALL))


def _ended(accounted: list[Record]) -> list[Record]:
    """Latest first. Accounting lags, and may call a job running for ever: the controller decides what is alive."""
    return [record for record in reversed(accounted) if state_of(record.state) in ENDINGS]


def _spent_rest(job_id: str) -> Job:
    reason = "these tasks are now listed one by one"
    return Job(job_id, State.UNKNOWN, reason=reason, array_id=base_id(job_id), left_queue=True, task_count=0)
