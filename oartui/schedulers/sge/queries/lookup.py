"""One question about some jobs, answered from the queue, the accounting and the ledger."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from itertools import chain, islice

from oartui.model.job import Job, State, vanished
from oartui.schedulers.interface import MOST_TASKS_LISTED, Listing
from oartui.schedulers.sge.ids import is_rest, split_id, task_id
from oartui.schedulers.sge.jobs.description import Description
from oartui.schedulers.sge.jobs.table import Table, as_rest, as_task, parts_of
from oartui.schedulers.sge.log_paths import Folders
from oartui.schedulers.sge.notes import DELETED, KILLED, MISSED, Ledger, Notes
from oartui.schedulers.sge.queries.commands import Queries
from oartui.schedulers.sge.records import accounting
from oartui.schedulers.sge.records.accounting import Accounts
from oartui.schedulers.sge.records.full import Record
from oartui.schedulers.sge.records.rows import Row, Rows
from oartui.schedulers.sge.site import Site

ACCOUNTING_LAG = timedelta(seconds=60)
"""qmaster writes every 15 s by default, and the file may then have to cross NFS."""
_CLOCK_SKEW = timedelta(minutes=2)
_MOST_SINGLE_SEARCHES = 2  # each reads the whole file


@dataclass(slots=True)
class Sources:
    user: str
    queries: Queries
    ledger: Ledger
    table: Table
    site: Site
    folders: Folders
    sighted: dict[str, list[Row]]
    """The rows under which each job number was last seen by this process."""


class Lookup:
    def __init__(self, sources: Sources, now: datetime) -> None:
        self._sources, self._now = sources, now
        self.rows = Rows()
        self._records: dict[str, Record] = {}
        self._accounts = Accounts()
        self._descriptions: dict[tuple[str, datetime | None], Description] = {}
        self._missed: dict[str, list[int]] = {}

    def ask_queue(self, numbers: Collection[str]) -> None:
        """A full record has no state, and a row has no paths."""
        queries, table = self._sources.queries, self._sources.table
        records = self._records = queries.records(numbers)
        users = {self._owner(number) or self._sources.user for number in numbers}
        has_started = any(task.started for record in records.values() for task in record.tasks.values())
        self.rows = queries.rows(users, by_queue=has_started)
        unclear = [row for number in numbers for row in self.rows.live(number) if row.hides_hold]
        held = queries.held(users) if unclear else Rows()
        for row in unclear:
            table.note_holds(row.job.id, row.tasks, False)
        for row in held:
            table.note_holds(row.job.id, row.tasks, True)
        for number, record in records.items():
            self._learn(number, record)

    def _learn(self, number: str, record: Record) -> None:
        ledger, rows = self._sources.ledger, self.rows.live(number)
        if rows:
            self._sources.sighted[number] = rows
        if record.submitted:
            # Being rescheduled gives a job a new submission time.
            is_rerun = any("R" in (row.job.native_state or "") for row in rows)
            known = ledger.recall(number, None if is_rerun else record.submitted)
            ledger.keep(number, record.submitted, {**known, **record.notes()})

    def _last_row(self, number: str) -> Row | None:
        return next(iter(self.rows.by_number.get(number) or self._sources.sighted.get(number, [])), None)

    def _owner(self, number: str) -> str | None:
        if number in self._records:
            return self._records[number].text("JB_owner")
        row = self._last_row(number)
        return row.job.user if row else self._sources.ledger.recall(number).get("user")

    def submitted(self, number: str) -> datetime | None:
        record, row = self._records.get(number), self._last_row(number)
        return (record and record.submitted) or (row and row.job.submitted) or self._describe(number).notes.submitted

    def _describe(self, number: str, submitted: datetime | None = None) -> Description:
        if (number, submitted) not in self._descriptions:
            sources = self._sources
            values = sources.ledger.recall(number, submitted)
            self._descriptions[number, submitted] = Description(Notes(values), sources.site, sources.folders)
        return self._descriptions[number, submitted]

    def _description(self, number: str) -> Description:
        return self._describe(number, self.submitted(number))

    def is_array(self, number: str) -> bool:
        row = self._last_row(number)
        is_accounted = any(job_id.startswith(f"{number}.") for job_id in self._accounts.records)
        return row.is_array if row else is_accounted or not self._description(number).notes.has(0)

    def parts(self, job_id: str) -> list[tuple[Job, range]]:
        """The tasks in the queue that an id names, each group with a job that has its state."""
        parts = parts_of(job_id, self.rows.live(job_id.partition(".")[0]))
        return [(self._sources.table.job_of(row, tasks[0]), tasks) for row, tasks in parts]

    def ask_accounting(self, numbers: Collection[str]) -> None:
        queries = self._sources.queries
        known = {number: submitted for number in numbers if (submitted := self.submitted(number))}
        if len(known) <= _MOST_SINGLE_SEARCHES:
            known = {}
        else:
            owners = set(map(self._owner, known))
            since = min(known.values()) - _CLOCK_SKEW
            queries.read_period(self._accounts, owners.pop() if len(owners) == 1 else None, since)
        for number in numbers:
            if number not in known:
                queries.read_job(self._accounts, number)

    def gone(self, ids: Iterable[str]) -> set[str]:
        """The numbers of those ids that only the accounting can tell about."""
        numbers = set()
        for job_id in ids:
            number, tasks = split_id(job_id)
            live = self.rows.live(number)
            if is_rest(job_id) or parts_of(job_id, live) or (live and live[0].is_array != bool(tasks[0])):
                continue
            if not self._description(number).notes.marked(DELETED, tasks[0]):
                numbers.add(number)
        return numbers

    def has_lost_tasks(self, number: str) -> bool:
        """Whether an array has tasks that are no longer in the queue."""
        live = sum(len(tasks) for row in self.rows.live(number) for tasks in row.tasks)
        return not live or live < sum(map(len, self._description(number).notes.tasks))

    def tasks(self, number: str) -> list[str]:
        """The ids of all that is known of an array."""
        live, notes = self.rows.live(number), self._description(number).notes
        ids = [job.id for job in self._sources.table.tasks(live)] if live and live[0].is_array else []
        ids += (job_id for job_id in self._accounts.records if job_id.startswith(f"{number}."))
        zombies = (tasks for row in self.rows.by_number.get(number, ()) if row.job.left_queue for tasks in row.tasks)
        rests = [split_id(job_id)[1] for job_id in notes.deleted_rests()]
        ended = islice(chain.from_iterable(zombies), MOST_TASKS_LISTED)
        ids += (task_id(number, task) for task in ended if not any(task in rest for rest in rests))
        return [job_id for job_id in dict.fromkeys(ids + self._deleted(number)) if "." in job_id]

    def _deleted(self, number: str) -> list[str]:
        notes = self._description(number).notes
        tasks = chain(notes.marks.get(DELETED, ()), notes.marks.get(KILLED, ()))
        return [*(task_id(number, task) for task in tasks), *notes.deleted_rests()]

    def history(self, user: str | None, since: datetime) -> Listing:
        sources = self._sources
        sources.queries.read_period(self._accounts, user, since)
        deleted = set(sources.ledger.deletions(since, self._now))
        if any(map(accounting.is_interim, self._accounts.records.values())) or deleted:
            self.rows = sources.queries.rows([user or "*"])  # these may still be in the queue
        ids = [*self._accounts.records, *chain.from_iterable(map(self._deleted, deleted))]
        listing = self.jobs([job_id for job_id in dict.fromkeys(ids) if not self.parts(job_id)], with_raw=False)
        listing.warnings = list(dict.fromkeys([*listing.warnings, *self._accounts.faults.values()]))
        listing.jobs = [job for job in listing.jobs if job.finished and user in (None, job.user)]
        return listing

    def jobs(self, ids: Sequence[str], with_raw: bool = True) -> Listing:
        listing = Listing()
        numbers = {job_id.partition(".")[0] for job_id in ids}
        self._sources.folders.look_at(
            path
            for number in numbers
            for path in self._description(number).patterns
            # Others' files may be many, and on any disk: one with an ending is taken for a file.
            if path and (self._owner(number) == self._sources.user or "." not in path.rpartition("/")[2])
        )
        for job_id in ids:
            number = job_id.partition(".")[0]
            job = self._live(job_id)
            fault = self.rows.faults.get(number) or self._accounts.faults.get(job_id)
            if job is None and fault:
                listing.warnings.append(fault)
                listing.unreadable.add(job_id)
            elif job := job or self._ended(job_id):
                listing.jobs.append(job if with_raw else replace(job, raw=None))
        for number, tasks in self._missed.items():
            submitted, ledger = self.submitted(number) or self._now, self._sources.ledger
            ledger.keep(number, submitted, {"user": self._owner(number)})
            ledger.mark(number, submitted, MISSED, tasks, self._now)
        self._sources.ledger.save()
        return listing

    def _live(self, job_id: str) -> Job | None:
        number = job_id.partition(".")[0]
        parts = parts_of(job_id, self.rows.live(number))
        if not parts:
            return None
        row, task = parts[0][0], parts[0][1][0]
        if is_rest(job_id):
            job = as_rest(job_id, self.parts(job_id))
        else:
            job = as_task(self._sources.table.job_of(row, task), task)
        record = self._records.get(number)
        description = self._description(number)
        return description.of_live(job, row, record, self._now) if record else description.applied(job)

    def _ended(self, job_id: str) -> Job | None:
        number, tasks = split_id(job_id)
        task, notes = tasks[0], self._description(number).notes
        by_us = f"deleted by {self._sources.user}"
        if is_rest(job_id):
            when, count = notes.deleted_rests().get(job_id, (None, 0))
            rest = replace(self._remembered(number, task), id=job_id, array_index=None, stdout=None, stderr=None)
            return replace(rest, state=State.CANCELLED, reason=by_us, ended=when, task_count=count) if when else None
        removed, killed = notes.marked(DELETED, task), notes.marked(KILLED, task)
        sighted = [row for row in self._sources.sighted.get(number, ()) if row.has(task)]
        was_dying = any(row.job.state is State.FINISHING for row in sighted)
        fields = None if removed else self._account(job_id, number)
        deletion = by_us if killed else "deleted" if was_dying else None
        if fields and not (accounting.is_interim(fields) and self._may_yet_be_accounted(number, task)):
            return self._accounted(job_id, fields, deletion)
        if not self._existed(number, task):
            return None
        job = self._remembered(number, task)
        if not removed and self._may_yet_be_accounted(number, task):
            return replace(job, state=State.FINISHING, reason="left the queue; not yet in the accounting")
        if removed or deletion:
            return replace(job, state=State.CANCELLED, reason=deletion or by_us, ended=removed or killed)
        return vanished(job)

    def _account(self, job_id: str, number: str) -> Mapping[str, str] | None:
        """Unless it is of an older job that had the same number."""
        fields, submitted = self._accounts.records.get(job_id), self.submitted(number)
        if fields and submitted:
            job = accounting.job_of(job_id, fields)
            if (job.ended or job.submitted or submitted) < submitted - _CLOCK_SKEW:
                return None
        return fields

    def _accounted(self, job_id: str, fields: Mapping[str, str], deletion: str | None) -> Job:
        job = accounting.job_of(job_id, fields)
        submitted = None if job_id in self._accounts.retried else job.submitted
        description = self._describe(job.array_id or job_id, submitted)
        if not description.notes.values and (asked := accounting.requests_of(fields).words()):
            description = Description(Notes({"seen": asked}), self._sources.site, self._sources.folders)
        job = description.applied(job, raw=fields)
        return accounting.with_ending(job, fields, description.notes.options.resources, deletion)

    def _existed(self, number: str, task: int) -> bool:
        notes = self._description(number).notes
        if "seen" in notes.values or "sent" in notes.values:
            return notes.has(task)
        rows = (*self.rows.by_number.get(number, ()), *self._sources.sighted.get(number, ()))
        return any(row.has(task) for row in rows)

    def _may_yet_be_accounted(self, number: str, task: int) -> bool:
        """Whether it left lately, as far as can be told. The time counts from when it was first missed."""
        if self._sources.queries.accounting_problem and not self._is_new(number):
            return False
        if missed := self._description(number).notes.marked(MISSED, task):
            return self._now - missed < ACCOUNTING_LAG
        if self._last_row(number) is None and not self._is_new(number):
            return False
        self._missed.setdefault(number, []).append(task)
        return True

    def _is_new(self, number: str) -> bool:
        """The accounting file itself appears only with a cluster's first record."""
        submitted = self.submitted(number)
        return submitted is not None and self._now - submitted < ACCOUNTING_LAG

    def _remembered(self, number: str, task: int) -> Job:
        description, row = self._description(number), self._last_row(number)
        ran = next((r.job for r in self._sources.sighted.get(number, ()) if r.has(task) and r.job.started), None)
        job = Job(
            id=task_id(number, task),
            state=State.UNKNOWN,
            name=row.job.name if row else description.notes.options.get("-N"),
            user=self._owner(number),
            array_id=number if task else None,
            array_index=task or None,
            submitted=self.submitted(number),
            started=ran.started if ran else None,
            queue=ran.queue if ran else None,
            hosts=ran.hosts if ran else (),
        )
        return description.applied(job, raw={})
