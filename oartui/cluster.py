"""One scheduler on one transport: what the screens, the command and Python programs all go through."""

import os
import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timedelta, timezone
from types import TracebackType

from oartui.config import Settings, load_settings
from oartui.diagnosis.outlook import Insight, gather
from oartui.diagnosis.waiting import reason_of
from oartui.logs.ends import read_ends
from oartui.model.action import Action, ActionResult
from oartui.model.errors import (
    CommandTimeoutError,
    InputError,
    OartuiError,
    ParseError,
    RefusedError,
    SchedulerError,
    UnclearSubmissionError,
    WaitTimeoutError,
)
from oartui.model.job import Job, State, id_order, vanished, with_remembered
from oartui.model.spec import JobSpec, Plan, Receipt
from oartui.model.text import encode
from oartui.model.wording import listed
from oartui.schedulers import check_name, scheduler_class
from oartui.schedulers.base import Capability, Listing, Scheduler
from oartui.schedulers.detection import detect
from oartui.transport.base import Transport
from oartui.transport.local import LocalTransport

Ids = str | int | Job | Iterable[str | int | Job]

_NEEDS = {Action.SUSPEND: Capability.SUSPEND, Action.CHECKPOINT: Capability.CHECKPOINT}

OUTAGE_SECONDS = 600.0
"""How long `wait` keeps asking a scheduler that does not answer."""


def connect(
    scheduler: str | None = None, *, read_only: bool = False, config: str | os.PathLike[str] | None = None
) -> "Cluster":
    """Open the scheduler of that name, or else the one that is installed."""
    return open_cluster(load_settings(config), scheduler, read_only)


def chosen_scheduler(settings: Settings, asked: str | None) -> str | None:
    """The name from the caller, the environment or the settings; None leaves it to detection."""
    if settings.scheduler:
        try:
            check_name(settings.scheduler)
        except InputError as error:
            raise settings.error("scheduler", str(error)) from None
    name = asked or os.environ.get("OARTUI_SCHEDULER") or settings.scheduler
    return check_name(name) if name else None


def open_transport(settings: Settings) -> Transport:
    return LocalTransport(settings.timeout)


def open_cluster(
    settings: Settings, scheduler: str | None = None, read_only: bool = False, transport: Transport | None = None
) -> "Cluster":
    name = chosen_scheduler(settings, scheduler)
    settings = replace(settings, read_only=read_only or settings.read_only)
    transport = transport or open_transport(settings)
    if name:
        return Cluster(scheduler_class(name)(transport, settings))
    return Cluster(*detect(transport, settings, transport.user))


class Cluster:
    """A scheduler to query and to act on. Get one from `connect`."""

    def __init__(self, backend: Scheduler, first_listing: Listing | None = None) -> None:
        self.backend = backend
        self.first_listing = first_listing
        """One's own jobs, if detection listed them: the monitor need not ask again."""
        self.transport = backend.transport
        self.settings = backend.settings
        self.read_only = backend.settings.read_only
        self.on_warning: Callable[[str], None] = _log_warning

    @property
    def user(self) -> str:
        """Whose jobs count as one's own."""
        return self.transport.user

    def close(self) -> None:
        """End any query that is still running. Jobs go on."""
        self.transport.close()

    def __enter__(self) -> "Cluster":
        return self

    def __exit__(self, kind: object, error: BaseException | None, trace: TracebackType | None) -> None:
        self.close()

    def jobs(
        self,
        *,
        user: str | None = None,
        all_users: bool = False,
        since: datetime | None = None,
        until: datetime | None = None,
    ) -> list[Job]:
        """One's own unfinished jobs, oldest first. `since` adds those that ended from then on."""
        owner = None if all_users else user or self.user
        found = {job.id: job for job in self._warned(self.backend.listing(owner)) if not job.finished}
        if since is not None:
            found.update((job.id, job) for job in self._warned(self.backend.history(owner, since, until)))
        found.update(self._details([job.id for job in found.values() if not job.detailed], found))
        jobs = [job for job in self._explained(found) if _in_period(job, since, until)]
        return sorted(jobs, key=lambda job: id_order(job.id))

    def job(self, job_id: str | int) -> Job:
        """One job, ended or not, with the scheduler's own record. Raises `RefusedError` if there is none."""
        [job] = self._explained(self._existing(self._ids(job_id)))
        if job.started is not None and job.usage is None:
            with suppress(SchedulerError):  # the job is still worth having
                return replace(job, usage=self.backend.usage(job))
        return job

    def insight(self, job: Job, earlier: Insight | None = None) -> Insight:
        """What the ends of the job's logs add: why it died, or how far it has come."""
        return gather(job, *read_ends(self.transport, job), earlier)

    def can_extend(self, job: Job) -> bool:
        return self.backend.can_extend(job)

    def extend(self, job: Job, extra: timedelta) -> ActionResult:
        self.check_writable()
        return self.backend.extend(job, extra)

    def script(self, job: Job) -> tuple[str | None, str] | None:
        """The text of the job's script, with its path if it was read from a file that may since have changed."""
        from oartui.submission.scripts import script_of

        stored = self.backend.stored_script(job)
        return (None, stored) if stored is not None else script_of(job, self.transport)

    def hold(self, ids: Ids, *, array: bool = False) -> list[ActionResult]:
        """Keep waiting jobs from starting. `array` widens each id to its array."""
        return self.act(Action.HOLD, ids, array=array)

    def resume(self, ids: Ids, *, array: bool = False) -> list[ActionResult]:
        """Release held jobs."""
        return self.act(Action.RESUME, ids, array=array)

    def delete(self, ids: Ids, *, array: bool = False) -> list[ActionResult]:
        """Stop running jobs and remove waiting ones."""
        return self.act(Action.DELETE, ids, array=array)

    def act(self, action: Action, ids: Ids, *, array: bool = False) -> list[ActionResult]:
        self.check_writable()
        needed = _NEEDS.get(action)
        if needed and needed not in self.backend.capabilities:
            raise self.backend.lacks(needed)
        checked = self._ids(ids)
        if array:
            checked = self._widened(checked, lambda task: action.obstacle(task) is None)
        return self.backend.act(action, checked) if checked else []

    def signal(self, ids: Ids, number: int) -> list[ActionResult]:
        """Send a signal, such as `signal.SIGUSR1`, to running jobs."""
        self.check_writable()
        if not 0 < int(number) < 65:
            raise InputError(f"There is no signal {number}.")
        return self.backend.signal(self._ids(ids), int(number))

    def check_writable(self) -> None:
        if self.read_only:
            raise RefusedError("Read-only mode: oartui changes nothing.")

    def submit(self, spec: JobSpec) -> list[str]:
        """Check and send a job. Returns one id per job, so several for an array."""
        self.check_writable()
        receipt = self.send(self.prepare(spec))
        for note in receipt.notes:
            self.on_warning(note)
        return list(receipt.ids)

    def prepare(self, spec: JobSpec) -> Plan:
        from oartui.submission.checks import prepare  # not needed for the first rows

        return prepare(spec, self.backend)

    def send(self, plan: Plan) -> Receipt:
        self.check_writable()
        for path, text in plan.files:
            try:
                self.transport.write_script(path, encode(text))
            except OSError as error:
                raise InputError(f"Cannot write {path}: {error.strerror}. Nothing was submitted.") from None
        began = _now()
        try:
            receipt = self.backend.submit(plan)
        except (UnclearSubmissionError, CommandTimeoutError) as error:
            raise UnclearSubmissionError(f"{error} {self._look_for_submission(began)}") from None
        return replace(receipt, notes=plan.notes + receipt.notes)

    def _look_for_submission(self, began: datetime) -> str:
        since = began - timedelta(seconds=2)
        try:
            new = [job.id for job in self.jobs(since=since) if job.submitted and job.submitted >= since]
        except OartuiError:
            return "The job may still go through: look at the queue before sending it again."
        if new:
            return f"It probably went through: you have just submitted {listed(new)}. Do not send it again."
        return "No new job shows yet, but one may still appear: look at the queue before sending it again."

    def wait(self, ids: Ids, *, array: bool = False, timeout: float | None = None) -> list[Job]:
        """Block until the jobs have ended, however they did, and return them in the order given."""
        deadline = None if timeout is None else time.monotonic() + timeout
        checked = self._ids(ids)
        jobs = self._existing(self._widened(checked, lambda task: True) if array else checked)
        pause, answered = 0.5, time.monotonic()
        while waiting := [job for job in jobs.values() if not job.finished]:
            left = float("inf") if deadline is None else deadline - time.monotonic()
            if left <= 0:
                raise WaitTimeoutError(f"Still unfinished after {timeout:g} s: {listed(job.id for job in waiting)}.")
            pause = min(pause * 1.5, self.backend.poll_seconds)
            time.sleep(min(max(self.settings.interval or pause, self.settings.min_interval), left))
            try:
                jobs.update(self._poll(waiting))
                answered = time.monotonic()
            except SchedulerError:
                if time.monotonic() - answered > OUTAGE_SECONDS:
                    raise
        return self._explained(jobs)

    def _poll(self, waiting: list[Job]) -> dict[str, Job]:
        """One listing, and one look-up for those that left it."""
        owners = {job.user for job in waiting}
        listing = self.backend.listing(owners.pop() if len(owners) == 1 else None)
        alive = {job.id for job in listing.jobs if not job.finished} | listing.unreadable
        gone = {job.id: job for job in waiting if job.id not in alive}
        return self._details(list(gone), gone)

    def _ids(self, ids: Ids) -> list[str]:
        items = [ids] if isinstance(ids, str | int | Job) else ids
        names = (item.id if isinstance(item, Job) else str(item).strip() for item in items)
        return list(dict.fromkeys(self.backend.check_id(name) for name in names))

    def _widened(self, ids: list[str], applies: Callable[[Job], bool]) -> list[str]:
        """Each id becomes the tasks of its array that `applies` picks, or stays if there are none."""
        array_of = {job.id: job.array_id for job in self.backend.details(ids).jobs}
        arrays = [array_id for array_id in dict.fromkeys(array_of.get(i, i) for i in ids) if array_id]
        tasks: dict[str | None, list[str]] = {}
        for task in sorted(self._warned(self.backend.tasks(arrays)), key=lambda task: id_order(task.id)):
            if task.array_id and applies(task):
                tasks.setdefault(task.array_id, []).append(task.id)
        return list(dict.fromkeys(task for i in ids for task in tasks.get(array_of.get(i, i), [i])))

    def _existing(self, ids: list[str]) -> dict[str, Job]:
        listing = self.backend.details(ids)
        found = {job.id: job for job in listing.jobs}
        if listing.unreadable:
            raise ParseError(listing.warnings[0])
        if missing := [job_id for job_id in ids if job_id not in found]:
            raise RefusedError(f"No such job: {listed(missing)}.")
        return {job_id: found[job_id] for job_id in ids}

    def _details(self, ids: list[str], known: Mapping[str, Job]) -> dict[str, Job]:
        """Full records for jobs that were seen before, and so must not drop out."""
        listing = self.backend.details(ids) if ids else Listing()
        found = {job.id: with_remembered(job, known.get(job.id)) for job in self._warned(listing)}
        lost = (known[job_id] for job_id in ids if job_id not in found and job_id not in listing.unreadable)
        return {**found, **{job.id: vanished(job) for job in lost}}

    def _explained(self, jobs: Mapping[str, Job]) -> list[Job]:
        others = dict(jobs)
        awaited = {i for job in jobs.values() if job.state is State.PENDING for i in job.depends_on} - set(jobs)
        if awaited:
            with suppress(SchedulerError):  # the scheduler's own reason will do
                others.update((job.id, job) for job in self.backend.details(sorted(awaited)).jobs)
        now = _now()
        return [replace(job, reason=reason_of(job, others), elapsed=job.elapsed_at(now)) for job in jobs.values()]

    def _warned(self, listing: Listing) -> list[Job]:
        for warning in listing.warnings:
            self.on_warning(warning)
        return listing.jobs


def _now() -> datetime:
    return datetime.now(timezone.utc).replace(microsecond=0)


def _in_period(job: Job, since: datetime | None, until: datetime | None) -> bool:
    if not job.finished:
        return until is None or job.submitted is None or job.submitted <= until
    if since is None:
        return False
    return job.ended is None or (job.ended >= since and (until is None or job.ended <= until))


def _log_warning(message: str) -> None:
    import logging  # slow to import, and rarely needed

    logging.getLogger("oartui").warning(message)
