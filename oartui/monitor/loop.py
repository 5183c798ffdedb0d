"""Polling a cluster in the background, and keeping the last good picture of it."""

import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta

from oartui.cluster.cluster import Cluster
from oartui.cluster.pace import Pace
from oartui.model.action import Action
from oartui.model.errors import OartuiError
from oartui.model.job import Job
from oartui.model.times import Period, from_epoch
from oartui.monitor.hosts import Hosts, look_at_hosts
from oartui.monitor.notices import Announcer, Notice
from oartui.monitor.tracker import LAST_DAY, Tracker

HISTORY_SECONDS = 60.0
HISTORY_PIECE = timedelta(days=3)
HOSTS_SECONDS = 20.0
REQUEST_SECONDS = 600.0
"""How long an action shows as requested if the scheduler never carries it out."""


class Clock:
    def monotonic(self) -> float:
        return time.monotonic()

    def now(self) -> datetime:
        return from_epoch(time.time())


@dataclass(frozen=True, slots=True)
class Snapshot:
    user: str | None
    """Whose jobs these are; None for everyone's."""
    jobs: Mapping[str, Job] = field(default_factory=dict)
    """The same object for as long as no job changes."""
    updated: datetime | None = None
    error: str | None = None
    """Why the jobs are stale, if they are."""
    warnings: tuple[str, ...] = ()
    backlog: int = 0
    """How many full records are still to be fetched."""
    has_history: bool = False
    requested: Mapping[str, Action] = field(default_factory=dict)
    version: str | None = None
    limitations: tuple[str, ...] = ()
    """What this cluster cannot tell, such as the history where there is no accounting."""
    period: Period = LAST_DAY
    loaded_back_to: datetime | None = None
    """How far the older history has come, while it is loading."""
    hosts: Hosts = field(default_factory=Hosts)


class Monitor:
    """Does one query at a time, in `step`. Every other method returns at once and suits any thread."""

    def __init__(
        self, cluster: Cluster, user: str | None, interval: float | None = None, clock: Clock | None = None
    ) -> None:
        self.cluster = cluster
        self.clock = clock or Clock()
        self.snapshot = Snapshot(user)
        self.on_change: Callable[[], object] = lambda: None
        self.on_notice: Callable[[Notice], object] = lambda notice: None
        self._announcer = Announcer(cluster.user, self.clock.now().replace(microsecond=0))
        self._announced: Mapping[str, Job] | None = None
        self.crash: BaseException | None = None
        self.busy_since: float | None = None
        settings = cluster.settings
        self._pace = Pace(
            cluster.backend.poll_seconds,
            interval or settings.interval,
            settings.min_interval,
            self.clock.monotonic(),
        )
        self._orders: deque[Callable[[], None]] = deque()
        self._wake = threading.Event()
        self._stopped = False
        self._on_screen: Sequence[str] = ()
        self._requested: dict[str, tuple[Action, float]] = {}
        self._hosts, self._watches_hosts = Hosts(), False
        self._hosts_at, self._hosts_pause = float("-inf"), 0.0
        self._older_from: datetime | None = None
        self._older_warning: tuple[str, ...] = ()
        self._history_from: datetime | None = None
        self._history_at: float | None = None
        self._asked_version = False
        self._polled_at: float | None = None
        self._rested_at = 0.0
        self._error: str | None = None
        self._tracker = Tracker(cluster.backend, user)
        self._begin()

    def start(self) -> None:
        # A daemon, so that a stuck command cannot keep the process alive.
        threading.Thread(target=self._run, name="monitor", daemon=True).start()

    def stop(self) -> None:
        self._stopped = True
        self._wake.set()

    def touch(self) -> None:
        """Someone is watching."""
        now = self.clock.monotonic()
        was_idle = now - self._pace.last_key > self._pace.usual
        self._pace.last_key = now
        if was_idle:
            self._wake.set()

    def refresh(self) -> None:
        self._order(self._refresh_all)

    def set_user(self, user: str | None) -> None:
        self._order(lambda: self._track(user))

    def set_period(self, period: Period) -> None:
        self._order(lambda: self._widen(period))

    def watch_hosts(self, is_watched: bool) -> None:
        """Nodes are queried only while somebody looks at them."""
        self._watches_hosts = is_watched
        self._wake.set()

    def set_on_screen(self, ids: Sequence[str]) -> None:
        self._on_screen = ids
        if self.snapshot.backlog:
            self._wake.set()

    def note_request(self, action: Action, ids: Iterable[str]) -> None:
        """The scheduler accepted the action for these jobs."""
        requested = dict.fromkeys(ids, (action, self.clock.monotonic()))
        self._order(lambda: self._after_action(requested, ()))

    def note_submission(self, ids: Sequence[str]) -> None:
        self._order(lambda: self._after_action({}, ids))

    def _order(self, order: Callable[[], None]) -> None:
        self._orders.append(order)
        self._wake.set()

    def _run(self) -> None:
        try:
            while not self._stopped:
                self._wake.clear()
                self._wake.wait(self.step())
        except BaseException as error:  # a fault of ours must not look like a quiet queue
            self.crash = error
            self.on_change()

    def step(self) -> float:
        """Do the next piece of work that is due. Returns the seconds until there is more."""
        while self._orders:
            self._orders.popleft()()
            self._publish()
        now = self.clock.monotonic()
        wait, work = min(self._agenda(now), key=lambda item: max(item[0], 0))
        if wait > 0:
            return wait
        self.busy_since = now
        try:
            work()
        except OartuiError as error:
            self._pace.failures += 1
            self._polled_at = self.clock.monotonic()
            self._error = str(error)
        finally:
            self.busy_since = None
        self._publish()
        return 0

    def _agenda(self, now: float) -> list[tuple[float, Callable[[], None]]]:
        """Each piece of work with the seconds until it is due, the most pressing first."""
        if self._polled_at is None:
            return [(0, self._poll)]
        pause = self._pace.least if self._poll_now else self._pace.pause(self._polled_at)
        agenda: list[tuple[float, Callable[[], None]]] = [(self._polled_at + pause - now, self._poll)]
        if self._watches_hosts:
            agenda.append((self._hosts_at + max(self._hosts_pause, self._pace.least) - now, self._look_at_hosts))
        if self._error is None and self._updated is not None:
            tracker = self._tracker
            if self._history_is_due:
                agenda.append((0, self._load_history))
            if tracker.wants_any(self._on_screen):
                agenda.append((0, self._fetch))
            if tracker.has_new_arrays:
                agenda.append((self._rested_at - now, self._load_tasks))
            if tracker.backlog:
                agenda.append((self._rested_at - now, self._fetch))
            elif self._older_from is not None:
                agenda.append((self._rested_at - now, self._load_older))
            if not self._asked_version:
                agenda.append((0, self._ask_version))
            # However short the interval, polls must not starve the rest.
            if self._just_polled:
                agenda.append(agenda.pop(0))
        return agenda

    def _track(self, user: str | None) -> None:
        earlier, self._tracker = self._tracker, Tracker(self.cluster.backend, user)
        self._tracker.inherit(earlier)
        self._begin()
        self._widen(earlier.period)

    def _widen(self, period: Period) -> None:
        self._tracker.period, self._poll_now = period, True
        now = self.clock.now()
        self._older_from = min(period.until or now, now) if period != LAST_DAY else None
        self._history_from = self._history_at = None
        self._older_warning = ()

    def _load_older(self) -> None:
        """One bounded piece, the newest first."""
        end, start = self._older_from, self._tracker.period.start(self.clock.now())
        if end is not None:
            piece_start = max(end - max(HISTORY_PIECE, (end - start) / 20), start)
            self._older_from = piece_start if piece_start > start else None
            try:
                self._with_rest(lambda: self._tracker.load_history(piece_start, end))
            except OartuiError as error:  # the newer jobs are still right
                self._older_from = None
                self._older_warning = (f"Jobs that ended before {end.astimezone():%d %b} are missing: {error}",)

    def _look_at_hosts(self) -> None:
        began = self.clock.monotonic()
        self._hosts = look_at_hosts(self.cluster.backend, self._hosts, self.clock.now())
        self._hosts_at = self.clock.monotonic()
        adapted = max(
            HOSTS_SECONDS, self._pace.pause(self._hosts_at), 0 if self._hosts.error else 10 * (self._hosts_at - began)
        )
        self._hosts_pause = self._pace.fixed or adapted

    def _begin(self) -> None:
        self._error = None
        self._updated: datetime | None = None
        self._history_from = self._history_at = None
        self._history_is_due = False
        self._history_warning: tuple[str, ...] = ()
        self._poll_now = True
        self._just_polled = False

    def _refresh_all(self) -> None:
        self._poll_now = True
        self._history_at, self._hosts_pause = None, 0
        self._tracker.distrust_screen()

    def _after_action(self, requested: Mapping[str, tuple[Action, float]], submitted: Sequence[str]) -> None:
        self._requested.update(requested)
        if self._tracker.user in (None, self.cluster.user):
            self._tracker.want(submitted)
        self._pace.last_action = self.clock.monotonic()
        self._poll_now = True

    def _poll(self) -> None:
        self._poll_now, self._just_polled = False, True
        began = self.clock.monotonic()
        at_hand, self.cluster.first_listing = self.cluster.first_listing, None
        self._tracker.list_jobs(self.clock.now(), at_hand if self._tracker.user == self.cluster.user else None)
        self._pace.listing_took = self.clock.monotonic() - began
        if self._updated is not None:  # the very first rows wait for nothing
            self._tracker.fetch(self._on_screen, self.clock.now(), refresh=True)
        self._polled_at = self.clock.monotonic()
        self._updated, self._error, self._pace.failures = self.clock.now(), None, 0
        is_old = self._history_at is None or self._polled_at - self._history_at >= HISTORY_SECONDS
        self._history_is_due = is_old and (self._history_from is None or self._tracker.needs_history)

    def _load_history(self) -> None:
        self._history_is_due, self._history_at, self._just_polled = False, self.clock.monotonic(), False
        now = self.clock.now()
        try:
            self._tracker.load_history(self._history_from or now - timedelta(days=1))
        except OartuiError as error:  # the unfinished jobs are still right
            self._history_warning = (f"Ended jobs may be missing: {error}",)
        else:
            self._history_from, self._history_warning = now - timedelta(minutes=5), ()

    def _fetch(self) -> None:
        self._with_rest(lambda: self._tracker.fetch(self._on_screen, self.clock.now()))

    def _load_tasks(self) -> None:
        self._with_rest(self._tracker.load_tasks)

    def _with_rest(self, work: Callable[[], None]) -> None:
        """Leave the scheduler alone for as long as the work took."""
        began, self._just_polled = self.clock.monotonic(), False
        work()
        self._rested_at = 2 * self.clock.monotonic() - began

    def _ask_version(self) -> None:
        self._asked_version = True
        with suppress(OartuiError):
            self.snapshot = replace(self.snapshot, version=self.cluster.backend.version())
            self.on_change()

    def _publish(self) -> None:
        tracker, old = self._tracker, self.snapshot
        jobs = dict(tracker.jobs) if tracker.changed else old.jobs
        tracker.changed = False
        expired = self.clock.monotonic() - REQUEST_SECONDS
        self._requested = {
            job_id: (action, since)
            for job_id, (action, since) in self._requested.items()
            if job_id in jobs and since > expired and not action.has_taken_effect(jobs[job_id])
        }
        self.snapshot = Snapshot(
            tracker.user,
            jobs,
            self._updated,
            self._error,
            tracker.warnings + self._history_warning + self._older_warning,
            tracker.backlog,
            self._history_from is not None or bool(self._history_warning),
            {job_id: action for job_id, (action, _) in self._requested.items()},
            old.version,
            tuple(self.cluster.backend.limitations()),
            tracker.period,
            self._older_from,
            self._hosts,
        )
        self.on_change()
        is_complete = self.snapshot.has_history and not tracker.backlog and not tracker.has_new_arrays
        if is_complete and jobs is not self._announced and tracker.owner == self.cluster.user:
            self._announced = jobs
            for notice in self._announcer.notices(jobs):
                self.on_notice(notice)
