"""Which jobs may be retried, and which have run again. It lies in the user's home on the cluster, for every watcher.

No file ever changes, so there is no lock. A retry belongs to whoever makes its folder under `claims`, which is atomic
on NFS too. A claim is never given back, so a crash can cost a retry but never double one.
"""

import json
import os
import posixpath
import threading
import time
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from typing import Any

from oartui.model.errors import OartuiError, SchedulerError
from oartui.model.job import Job, State
from oartui.store.files import FORMAT
from oartui.transport.base import Transport

RETRIED = frozenset({State.TIMEOUT, State.OUT_OF_MEMORY, State.NODE_FAIL, State.PREEMPTED})
_LARGEST_RECORD = 16 << 20
_KEPT_DAYS = 90
_CLOCKS_DIFFER_SECONDS = 120
_LONGEST_SENDING_SECONDS = 600


@dataclass(frozen=True, slots=True)
class Retry:
    """One that was made, given up, or begun by someone who then said no more."""

    id: str
    submitted: float
    name: str | None
    at: float
    number: int
    most: int
    new_id: str | None = None
    problem: str | None = None
    is_by_hand: bool = False
    """The user ran the job again or replaced it, which uses up no retry."""
    is_doubt_told: bool = False

    @property
    def is_unclear(self) -> bool:
        return self.new_id is None and self.problem is None

    def may_have_made(self, job: Job) -> bool:
        sent = _submitted(job) - self.at
        return sent >= -_CLOCKS_DIFFER_SECONDS and (sent <= _LONGEST_SENDING_SECONDS or bool(job.restarts))


def _submitted(job: Job) -> float:
    return job.submitted.timestamp() if job.submitted else 0


@dataclass(frozen=True, slots=True)
class Entries:
    """The ledger as it was last read."""

    allowed: Mapping[str, tuple[float, int]] = field(default_factory=dict)
    """By id: when the job was submitted, and how many retries its chain may have."""
    by_old_id: Mapping[str, Retry] = field(default_factory=dict)
    by_new_id: Mapping[str, Retry] = field(default_factory=dict)

    def retry_of(self, job: Job) -> Retry | None:
        retry = self.by_old_id.get(job.id)
        return retry if retry and retry.submitted == _submitted(job) else None

    def maker_of(self, job: Job) -> Retry | None:
        retry = self.by_new_id.get(job.id)
        return retry if retry and retry.may_have_made(job) else None

    def own_allowance(self, job: Job) -> int | None:
        submitted, most = self.allowed.get(job.id, (None, 0))
        is_requeued = submitted is not None and bool(job.restarts) and submitted < _submitted(job)
        return most if submitted == _submitted(job) or is_requeued else None

    def most(self, job: Job) -> int:
        own = self.own_allowance(job)
        maker = self.maker_of(job)
        return own if own is not None else maker.most if maker else 0

    def used(self, job: Job) -> int:
        """A job that an unclear retry may have made counts as made by it."""
        if maker := self.maker_of(job):
            return maker.number
        unclear = (each for each in self.by_old_id.values() if each.is_unclear and each.id != job.id)
        return max((each.number for each in unclear if each.name == job.name and each.may_have_made(job)), default=0)

    def chain_before(self, job: Job) -> list[str]:
        ids: list[str] = []
        retry = self.maker_of(job)
        while retry and retry.id not in ids:
            ids.insert(0, retry.id)
            retry = self.by_new_id.get(retry.id) if retry.number > 1 or retry.is_by_hand else None
        return ids


class Ledger:
    def __init__(self, transport: Transport) -> None:
        self._transport = transport
        self._records: dict[str, dict[str, Any]] = {}
        self._entries = Entries()
        self._lock = threading.Lock()

    @property
    def _folder(self) -> str:
        return posixpath.join(self._transport.state_folder, "retries")

    def read(self) -> Entries:
        """The same object for as long as nothing is new."""
        with self._lock:
            try:
                names = {name for name in self._transport.list_folder(self._folder) if name.endswith(".json")}
            except FileNotFoundError:
                names = set()
            except OSError as error:
                raise SchedulerError(f"Cannot read the retries in {self._folder}: {error.strerror}.") from None
            if names != self._records.keys():
                self._records = {name: self._records.get(name) or self._record(name) for name in sorted(names)}
                self._entries = _entries(self._records.values())
            return self._entries

    def _record(self, name: str) -> dict[str, Any]:
        try:
            record = json.loads(self._transport.read(posixpath.join(self._folder, name), 0, _LARGEST_RECORD))
        except (FileNotFoundError, ValueError):
            return {}
        except OSError as error:
            raise SchedulerError(f"Cannot read the retries in {self._folder}: {error.strerror}.") from None
        return record if isinstance(record, dict) and record.get("format") == FORMAT else {}

    def allow(self, jobs: Sequence[Job], most: int) -> None:
        """0 stops them."""
        self._write({"most": most, "jobs": {job.id: _submitted(job) for job in jobs}})
        self._forget_old()

    def claim(self, job: Job) -> bool:
        """True for one caller at most, ever."""
        claims = posixpath.join(self._folder, "claims")
        self._transport.run(["mkdir", "-p", claims], changes=True)
        path = posixpath.join(claims, f"{job.id}@{_submitted(job):.0f}")
        return self._transport.run(["mkdir", path], changes=True).status == 0

    def note(self, retry: Retry) -> None:
        self._write({"retries": [asdict(retry)]})

    def hand_over(self, jobs: Sequence[tuple[Job, Sequence[str]]], with_retries: bool) -> None:
        """Each job goes on under the first of its new ids, so a watcher follows that and does not retry the old."""
        with suppress(OartuiError):  # the new jobs are in
            entries = self.read() if jobs else Entries()
            records = []
            for job, new_ids in jobs:
                used, most = (entries.used(job), entries.most(job)) if with_retries else (0, 0)
                record = Retry(job.id, _submitted(job), job.name, time.time(), used, most, new_ids[0], is_by_hand=True)
                if entries.retry_of(job) is None:
                    records.append(asdict(record))
            if records:
                self._write({"retries": records})
                self._forget_old()

    def _forget_old(self) -> None:
        with suppress(OartuiError):
            self._transport.run(["find", self._folder, "-mindepth", "1", "-mtime", f"+{_KEPT_DAYS}", "-delete"])

    def _write(self, record: Mapping[str, Any]) -> None:
        path = posixpath.join(self._folder, f"{time.time_ns()}-{os.urandom(4).hex()}.json")
        try:
            self._transport.write_script(path, json.dumps({"format": FORMAT, **record}).encode())
        except OSError as error:
            raise SchedulerError(f"Cannot write {path}: {error.strerror}.") from None


def _entries(records: Iterable[dict[str, Any]]) -> Entries:
    allowed: dict[str, tuple[float, int]] = {}
    retries: dict[str, Retry] = {}
    for record in records:
        with suppress(KeyError, TypeError, ValueError, AttributeError):  # a damaged one allows nothing
            for retry in (Retry(**fields) for fields in record.get("retries", ())):
                known = retries.get(retry.id)
                if not (known and known.submitted == retry.submitted and retry.is_unclear and not known.is_unclear):
                    retries[retry.id] = retry
            allowed.update({i: (float(time), int(record["most"])) for i, time in record.get("jobs", {}).items()})
    return Entries(allowed, retries, {retry.new_id: retry for retry in retries.values() if retry.new_id})


def about_retries(job: Job, entries: Entries) -> list[str]:
    """For the job's details."""
    told = []
    if entries.used(job) and (before := entries.chain_before(job)):
        told.append(f"It is retry {entries.used(job)} of {entries.most(job)}: {' → '.join([*before, job.id])}.")
    if made := entries.retry_of(job):
        if made.is_unclear:
            return [*told, "A retry of it was begun, and may have gone in. It will not be sent again."]
        if made.is_by_hand:
            return [*told, f"It goes on as {made.new_id}."]
        return [*told, f"It was retried as {made.new_id}." if made.new_id else f"It was not retried. {made.problem}"]
    left = entries.most(job) - entries.used(job)
    if left > 0 and not job.finished:
        told.append(f"Retries left: {left}. They are made only while a screen or `oartui watch` is running.")
    return told
