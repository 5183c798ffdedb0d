"""PBS Pro and Torque, whose commands have the same names and not the same options."""

import re
from abc import abstractmethod
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from typing import Any, ClassVar

from more_itertools import sliced

from oartui.model.action import Action
from oartui.model.errors import ParseError, SchedulerError
from oartui.model.job import Job
from oartui.model.node import Booking
from oartui.schedulers.interface import Capability, Cursor, Listing, NodeListing
from oartui.schedulers.pbs import bookings, nodes
from oartui.schedulers.pbs import records as formats
from oartui.schedulers.pbs.actions import HAS_FINISHED, NO_SUCH_JOB, NOT_ALLOWED, check_answered, complaints
from oartui.schedulers.pbs.flavour import PBS_PRO, TORQUE
from oartui.schedulers.pbs.jobs import job_from_fields
from oartui.schedulers.pbs.notes import log_patterns
from oartui.schedulers.pbs.scheduler import COMMON_CAPABILITIES, IDS_PER_CALL, Family, ended_within
from oartui.schedulers.pbs.submit.plan import PbsPlan
from oartui.schedulers.pbs.values import JOB_ID, shortened, with_index
from oartui.settings.values import Settings
from oartui.transport.base import Reply, Transport

_NO_HISTORY = "not configured to maintain job history"
_NO_NODES = re.compile("has no node list|No nodes found")


class _Qstat(Family):
    id_pattern = JOB_ID
    id_example = "4402, 4402.server or 4402[3]"
    commands: ClassVar = {Action.HOLD: ("qhold",), Action.RESUME: ("qrls",), Action.DELETE: ("qdel",)}
    version_pattern: ClassVar[re.Pattern[str]]
    full_format: ClassVar[tuple[str, ...]]
    user_format: ClassVar[tuple[str, ...]]
    """What makes qstat print full records, not a table, beside -u."""
    split: ClassVar["staticmethod[[str], list[str]]"]
    fields: ClassVar["staticmethod[[str], formats.Fields]"]

    def __init__(self, transport: Transport, settings: Settings) -> None:
        super().__init__(transport, settings)
        self._selects_by_user = True
        self._parsed: dict[tuple[str, ...], dict[int, Job]] = {}
        self._server: str | None = None

    @abstractmethod
    def _ask_about(self, ids: Sequence[str]) -> Reply:
        """The records of these jobs, ended or not, and of the tasks of these arrays."""

    def is_installed(self) -> bool:
        return self.version() is not None

    def version(self) -> str | None:
        status, said = self._says_of_itself("qstat")
        match = self.version_pattern.search(said)
        return match[1] if match and status == 0 else None

    def queues(self) -> list[str]:
        records = formats.text_records(_succeeded(self._query("qstat", "-Q", "-f")).stdout, "Queue")
        return [
            queue["Job_Id"]
            for queue in map(formats.text_fields, records)
            if queue.get("enabled") == "True" and queue.get("from_route_only") != "True"
        ]

    def _pbsnodes(self, *options: str) -> str:
        reply = self._query("pbsnodes", *options)
        return "" if _NO_NODES.search(reply.stderr) else _succeeded(reply).stdout

    def _server_name(self) -> str:
        """Job ids are shown without it, and the text of pbsnodes does not say which it is."""
        if self._server is None:
            records = formats.text_records(_succeeded(self._query("qstat", "-B", "-f")).stdout, "Server")
            self._server = formats.text_fields(records[0])["Job_Id"] if records else ""
        return self._server

    def listing(self, user: str | None, after: Cursor | None = None) -> Listing:
        return self._list(user, (), lambda reply: None)

    def _list(self, user: str | None, extra: tuple[str, ...], inspect: Callable[[Reply], None]) -> Listing:
        by_user = ("-u", user, *self.user_format) if user and self._selects_by_user else ()
        reply = self._query("qstat", *extra, "-t", *by_user, *self.full_format)
        inspect(reply)
        try:
            records = self.split(_succeeded(reply).stdout)
        except formats.NoRecordsError:
            if not by_user or not re.search(r"^-+ -+ -+", reply.stdout, re.MULTILINE):
                raise
            self._selects_by_user = False  # an old version, where -u always means a table
            return self._list(user, extra, inspect)
        listing = Listing()
        earlier = self._parsed.get(extra, {})
        by_hash = {hash(record): record for record in records}
        new = {key: job for key, text in by_hash.items() if key not in earlier and (job := self._job(text, listing))}
        new = dict(zip(new, self._remembered(list(new.values())), strict=True))
        parsed = self._parsed[extra] = {key: job for key in by_hash if (job := earlier.get(key) or new.get(key))}
        listing.jobs = [job for job in parsed.values() if job.id != job.array_id and user in (None, job.user or user)]
        return listing

    def _job(self, record: str, listing: Listing, with_raw: bool = False) -> Job | None:
        fields = self.fields(record)
        try:
            job = job_from_fields(self.flavour, fields)
        except ParseError as error:
            listing.warnings.append(str(error))
            if JOB_ID.fullmatch(job_id := fields.get("Job_Id", "")):
                # Without its `server`, there is no telling which spelling the job has had.
                short = shortened(job_id, fields["server"]) if "server" in fields else job_id.partition(".")[0]
                listing.unreadable |= {job_id, short}
            return None
        if with_raw:
            return replace(job, raw={name: value for name, value in sorted(fields.items()) if name != "Variable_List"})
        return job

    def _fetch(self, ids: Sequence[str], with_raw: bool) -> Listing:
        """Ids of one server."""
        listing = Listing()
        for batch in sliced(ids, IDS_PER_CALL):
            reply = self._ask_about(batch)
            check_answered(reply)
            about, has_other_errors = complaints(reply, batch)
            hidden = {job_id for job_id, line in about.items() if NOT_ALLOWED.search(line)}
            absent = {job_id for job_id, line in about.items() if NO_SUCH_JOB.search(line) or HAS_FINISHED.search(line)}
            if has_other_errors or about.keys() - hidden - absent:
                raise reply.failure()
            listing.extend(Listing([], [f"You are not allowed to see job {job_id}." for job_id in hidden], hidden))
            jobs = [job for record in self.split(reply.stdout) if (job := self._job(record, listing, with_raw))]
            listing.jobs += (job for job in self._remembered(jobs) if job.id != job.array_id)
        return listing

    def _look_up(self, ids: Sequence[str]) -> tuple[Listing, set[str]]:
        arrays = {job_id for job_id in ids if "[]" in job_id}
        listing = Listing()
        for wanted in _by_server([job_id for job_id in ids if job_id not in arrays]):
            # qstat connects once for each id, so many tasks are cheaper by way of their array.
            sizes = Counter(self._array_of(job_id) for job_id in wanted.values() if "[" in job_id)
            asked = (a if "[" in i and sizes[a := self._array_of(i)] > self.batch_size else i for i in wanted.values())
            found = self._fetch(list(dict.fromkeys(asked)), with_raw=True)
            for job in found.jobs:
                if job_id := wanted.get(_number(job.id)):
                    listing.jobs.append(job if job.id == job_id else replace(job, id=job_id))
            for number in {_number(job_id) for job_id in found.unreadable} & wanted.keys():
                listing.unreadable.add(wanted[number])
            listing.warnings += found.warnings
        return listing, arrays

    def tasks(self, array_ids: Sequence[str]) -> Listing:
        listing = Listing()
        for wanted in _by_server(array_ids):
            spelling = {self._array_of(number): array_id for number, array_id in wanted.items()}
            found = self._fetch([self._array_of(array_id) for array_id in wanted.values()], with_raw=False)
            tasks = ((task, spelling.get(_number(task.array_id or ""))) for task in found.jobs)
            found.jobs = [
                task if task.array_id == name else replace(task, array_id=name) for task, name in tasks if name
            ]
            listing.extend(found)
        return listing

    def _array_of(self, task_id: str) -> str:
        number, dot, server = task_id.partition(".")
        return with_index(number, "") + dot + server

    def _signal_command(self, number: int) -> tuple[str, ...]:
        return ("qsig", "-s", str(number))

    def _identify(self, printed_id: str, plan: PbsPlan) -> tuple[str, dict[str, Any]]:
        self._parsed = {}
        first = with_index(printed_id, plan.tasks.indexes[0]) if plan.tasks.indexes else printed_id
        with suppress(SchedulerError):  # it was submitted all the same
            for job in self._fetch([first], with_raw=False).jobs:
                submitted = {"submitted": job.submitted.timestamp()} if job.submitted else {}
                return job.array_id or job.id, {**log_patterns(job), **submitted}
        return printed_id, {}


def _number(job_id: str) -> str:
    return job_id.partition(".")[0]


def _by_server(ids: Sequence[str]) -> list[dict[str, str]]:
    """Within a group, an id is known by its number however the reply spells the server."""
    groups: dict[str, dict[str, str]] = {}
    for job_id in ids:
        number, _, server = job_id.partition(".")
        groups.setdefault(server, {})[number] = job_id
    return list(groups.values())


def _succeeded(reply: Reply) -> Reply:
    check_answered(reply)
    if reply.status != 0 or ("qstat:" in reply.stderr and _NO_HISTORY not in reply.stderr):
        raise reply.failure()
    return reply


class PbsPro(_Qstat):
    """Read as text, never JSON: that can be made invalid by anyone's job, and cannot select by user."""

    title = "PBS Pro"
    flavour = PBS_PRO
    capabilities = COMMON_CAPABILITIES | {Capability.USAGE, Capability.EXPECTED_START, Capability.PLAN}
    hosts_command = """awk -v n="${NCPUS:-1}" '{for (i = 0; i < n; i++) print}' "$PBS_NODEFILE\""""
    holds_single_tasks = False
    version_pattern = re.compile(r"^pbs_version = (\S+)", re.MULTILINE)
    full_format = ("-f",)
    user_format = ("-w",)
    split = staticmethod(formats.text_records)
    fields = staticmethod(formats.text_fields)
    _keeps_history = True
    _prints_json = True

    def limitations(self) -> list[str]:
        if self._keeps_history:
            return []
        return ["This server keeps no ended jobs (job_history_enable is off), so how a job ended is not known."]

    def nodes(self) -> NodeListing:
        as_json = None
        if self._prints_json:
            reply = self._query("pbsnodes", "-a", "-v", "-F", "json")
            check_answered(reply)
            self._prints_json = "usage" not in reply.stderr.lower()
            as_json = nodes.json_records(reply.stdout) if reply.status == 0 else None
        records, server = as_json or (nodes.text_records(self._pbsnodes("-a", "-v")), self._server_name())
        return nodes.hosts_of(records, nodes.pro_node, server)

    def bookings(self, until: datetime) -> list[Booking]:
        found = list(bookings.job_bookings(self.listing(None).jobs))
        if self.transport.has_command("pbs_rstat"):
            found += bookings.reservations(_succeeded(self._query("pbs_rstat", "-f")).stdout)
        return [booking for booking in found if booking.is_running or booking.start < until]

    def _note_history(self, reply: Reply) -> None:
        if _NO_HISTORY in reply.stderr:  # with exit status 0
            self._keeps_history = False

    def history(self, user: str | None, since: datetime, until: datetime | None = None) -> Listing:
        listing = self._list(user, ("-x",), self._note_history) if self._keeps_history else Listing()
        return ended_within(listing, since, until)

    def _ask_about(self, ids: Sequence[str]) -> Reply:
        if self._keeps_history:
            reply = self._query("qstat", "-x", "-t", "-f", *ids)
            self._note_history(reply)
            if _NO_HISTORY not in reply.stderr:
                return reply
        return self._query("qstat", "-t", "-f", *ids)


class Torque(_Qstat):
    title = "Torque"
    flavour = TORQUE
    capabilities = COMMON_CAPABILITIES | {Capability.USAGE}
    holds_through_array = False
    version_pattern = re.compile(r"^[Vv]ersion: ([0-9]\S*)", re.MULTILINE)
    full_format = ("-f", "-x")
    user_format = ()
    split = staticmethod(formats.xml_records)
    fields = staticmethod(formats.xml_fields)

    def limitations(self) -> list[str]:
        return ["Torque keeps an ended job only for the server's keep_completed seconds, so there is no older history."]

    def nodes(self) -> NodeListing:
        return nodes.hosts_of(nodes.text_records(self._pbsnodes("-a")), nodes.torque_node, self._server_name())

    def listing(self, user: str | None, after: Cursor | None = None) -> Listing:
        return replace(super().listing(user), has_endings=True)

    def history(self, user: str | None, since: datetime, until: datetime | None = None) -> Listing:
        return ended_within(self.listing(user), since, until)

    def _ask_about(self, ids: Sequence[str]) -> Reply:
        return self._query("qstat", "-t", *self.full_format, *ids)
