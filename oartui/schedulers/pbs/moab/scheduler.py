"""Moab, through its own commands alone: some sites forbid those of the resource manager beneath it."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from typing import Any, ClassVar

from oartui.model.action import Action
from oartui.model.errors import ParseError
from oartui.model.job import Job
from oartui.schedulers.interface import Capability, Cursor, Listing
from oartui.schedulers.pbs import notes as remembering
from oartui.schedulers.pbs.actions import NO_SUCH_JOB, NOT_ALLOWED, check_answered
from oartui.schedulers.pbs.flavour import MOAB
from oartui.schedulers.pbs.log_paths import without_host
from oartui.schedulers.pbs.moab import jobs as moab_records
from oartui.schedulers.pbs.records import Fields, showq_records
from oartui.schedulers.pbs.scheduler import COMMON_CAPABILITIES, IDS_PER_CALL, Family, ended_within
from oartui.schedulers.pbs.submit.plan import PbsPlan
from oartui.schedulers.pbs.values import MOAB_ID
from oartui.settings.values import Settings
from oartui.transport.base import Transport


class Moab(Family):
    title = "Moab"
    flavour = MOAB
    capabilities = COMMON_CAPABILITIES | {Capability.EXPECTED_START}
    id_pattern = MOAB_ID
    id_example = "4402, Moab.4402 or 4402[3]"
    directive = "#MSUB"
    batch_size = 10
    commands: ClassVar = {
        Action.HOLD: ("mjobctl", "-h", "user"),
        Action.RESUME: ("mjobctl", "-u", "user"),
        Action.DELETE: ("canceljob",),
    }

    def __init__(self, transport: Transport, settings: Settings) -> None:
        super().__init__(transport, settings)
        self._shows_ended = True
        self._classes: set[str] = set()

    def is_installed(self) -> bool:
        """Maui has no mjobctl, and Slurm's wrappers own up when asked for their version."""
        if not self.transport.has_command("mjobctl"):
            return False
        status, said = self._says_of_itself("showq")
        return "slurm" not in said.lower() and (status == 0 or "moab" in said.lower())

    def version(self) -> str | None:
        match = re.search(r"[0-9]+(?:\.[0-9]+)+", self._says_of_itself("showq")[1])
        return match[0] if match else None

    def limitations(self) -> list[str]:
        if self._shows_ended:
            return ["Moab keeps an ended job only for its purge time, so there is no older history."]
        return ["This site keeps showq -c from users, so ended jobs can only be looked up by id."]

    def queues(self) -> list[str]:
        return sorted(self._classes)

    def listing(self, user: str | None, after: Cursor | None = None) -> Listing:
        return self._as_listed(self._read(self._showq(user, ended=False)))

    def history(self, user: str | None, since: datetime, until: datetime | None = None) -> Listing:
        return self._as_listed(ended_within(self._read(self._showq(user, ended=True)), since, until))

    def _showq(self, user: str | None, ended: bool) -> list[Fields]:
        if ended and not self._shows_ended:
            return []
        # Without -v, an array is one line.
        reply = self._query(
            "showq", "--xml", "-v", *(["-c"] if ended else []), *(["-w", f"user={user}"] if user else [])
        )
        check_answered(reply)
        if ended and "<Data>" not in reply.stdout and NOT_ALLOWED.search(reply.stdout + reply.stderr):
            self._shows_ended = False
            return []
        if reply.status != 0:
            raise reply.failure()
        return [record for record in showq_records(reply.stdout) if user in (None, record.get("User", user))]

    def _read(self, records: Sequence[Fields], with_raw: bool = False) -> Listing:
        listing = Listing()
        for fields in records:
            try:
                job = moab_records.job_from_attributes(fields)
                listing.jobs.append(replace(job, raw=fields) if with_raw else job)
            except ParseError as error:
                listing.warnings.append(str(error))
                listing.unreadable.add(fields.get("JobID", ""))
        arrays = {job.array_id for job in listing.jobs}
        listing.jobs = self._remembered([job for job in listing.jobs if job.id not in arrays])
        self._classes = self._classes | {job.queue for job in listing.jobs if job.queue}
        return listing

    def _as_listed(self, listing: Listing) -> Listing:
        unchecked = {job.id for job in self._unchecked(listing.jobs)}
        listing.jobs = [replace(job, detailed=False) if job.id in unchecked else job for job in listing.jobs]
        return listing

    def _unchecked(self, jobs: Sequence[Job]) -> list[Job]:
        """Only checkjob has the paths, for one job at a time. So ask once per job or array, and again at its start."""
        own = [job for job in jobs if job.user == self.transport.user and job.submitted]
        samples = {job.array_id or job.id: job for job in sorted(own, key=lambda job: job.started is not None)}
        return [
            job
            for job in samples.values()
            if (checked := self._kept(job).get("checked")) is None
            or (checked == "waiting" and job.started and not job.stdout)
        ]

    def _checkjob(self, job_id: str) -> str | None:
        reply = self._query("checkjob", "-v", job_id)
        check_answered(reply)
        if reply.status == 0 and re.search(r"^State:", reply.stdout, re.MULTILINE):
            return reply.stdout
        if any(pattern.search(reply.stdout + reply.stderr) for pattern in (NO_SUCH_JOB, NOT_ALLOWED)):
            return None
        raise reply.failure()

    def _views(self) -> Iterator[list[Fields]]:
        """showq takes no ids, so start with the cheapest listing."""
        return (self._showq(user, ended) for user in (self.transport.user, None) for ended in (False, True))

    def _look_up(self, ids: Sequence[str]) -> tuple[Listing, set[str]]:
        records: dict[str, Fields] = {}
        arrays: set[str] = set()
        missing = set(ids)
        for view in self._views():
            named = {record.get("JobID", ""): record for record in view}
            # `12(5)` is an array in one line.
            arrays |= missing & {re.sub(r"\[.*\]|\(.*\)", "", i) for i in named if "[" in i or "(" in i}
            records |= {job_id: named[job_id] for job_id in (missing - arrays) & named.keys()}
            missing -= arrays | records.keys()
            if not missing:
                break
        # showq may answer from a cache, which lacks the newest jobs.
        sizes = Counter(self._array_of(job_id) for job_id in missing if "[" in job_id)
        gone = {array for array, size in sizes.items() if size > self.batch_size and not self._checkjob(array)}
        for job_id in sorted(missing):
            if self._array_of(job_id) not in gone and (text := self._checkjob(job_id)):
                if "[" not in job_id and re.search(r"Job Array Info|Sub-jobs:|ARRAYMASTER", text):
                    arrays.add(job_id)
                else:
                    records[job_id] = moab_records.checkjob_attributes(text) | {"JobID": job_id}
        return self._read([records[job_id] for job_id in ids if job_id in records], with_raw=True), arrays

    def details(self, ids: Sequence[str]) -> Listing:
        listing = self._look_up(ids)[0]
        alone = [job for job in listing.jobs if len(ids) == 1 and job.user == self.transport.user]
        checked = {job.id: self._checked(job) for job in alone or self._unchecked(listing.jobs)}
        listing.jobs = self._remembered([checked.get(job.id, job) for job in listing.jobs])
        return self._with_forgotten(ids, listing)

    def _checked(self, job: Job) -> Job:
        lines = moab_records.checkjob_lines(self._checkjob(job.id) or "")
        paths = moab_records.checkjob_paths(lines, self.transport.home)
        if submitted := remembering.noted_time(self.notes, job):
            self.notes.keep(job.array_id or job.id, submitted, {"checked": "started" if job.started else "waiting"})
        unknown: dict[str, Any] = {name: path for name, path in paths.items() if getattr(job, name) is None}
        return replace(job, raw={**lines, **(job.raw or {})}, **unknown)

    def tasks(self, array_ids: Sequence[str]) -> Listing:
        wanted = set(array_ids)
        records: dict[str, Fields] = {}
        for user in (self.transport.user, None):
            for ended in (False, True) if wanted else ():
                named = ((record.get("JobID", ""), record) for record in self._showq(user, ended))
                records |= {i: record for i, record in named if "[" in i and self._array_of(i) in wanted}
            wanted -= {self._array_of(task_id) for task_id in records}
        return self._read(list(records.values()))

    def _array_of(self, task_id: str) -> str:
        return moab_records.array_of(task_id)

    def _ids_per_call(self, command: Sequence[str]) -> int:
        return 1 if command[0] == "mjobctl" else IDS_PER_CALL

    def _signal_command(self, number: int) -> tuple[str, ...]:
        return ("mjobctl", "-N", f"signal={number}")

    def _identify(self, printed_id: str, plan: PbsPlan) -> tuple[str, dict[str, Any]]:
        if plan.tasks.indexes:
            return self._array_of(printed_id), {}
        get = plan.options.values.get
        stdout, stderr = get("-e" if get("-j") == "eo" else "-o"), get("-o" if get("-j") == "oe" else "-e")
        return printed_id, {
            name: self.transport.absolute(without_host(path), plan.workdir)
            for name, path in (("stdout", stdout), ("stderr", stderr))
            if path and not get("-k") and not re.search(r"[$%]|/$", path)
        }
