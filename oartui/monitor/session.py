"""The clusters that one screen or one command keeps in view, and the owner of all their background work."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from typing import TypeVar

from oartui.cluster.cluster import Cluster
from oartui.model.action import Action, ActionResult, Order
from oartui.model.errors import OartuiError
from oartui.model.job import Job
from oartui.model.key import JobKey
from oartui.model.times import Period
from oartui.monitor.clock import Clock
from oartui.monitor.feed import Wants
from oartui.monitor.hooks import Hook
from oartui.monitor.lanes import Lane, Pool
from oartui.monitor.monitor import Monitor
from oartui.monitor.notices import Notice
from oartui.monitor.snapshot import Picture
from oartui.query.job_set import JobSet

T = TypeVar("T")


@dataclass(frozen=True, slots=True, kw_only=True)
class Options:
    """What the command line asked for."""

    scheduler: str | None = None
    demo: bool = False
    user: str | None = None
    all_users: bool = False
    interval: float | None = None
    read_only: bool = False
    ssh: str | None = None


class Session:
    """The callbacks are called in background threads. Only `carry_out` blocks."""

    def __init__(
        self,
        clusters: Sequence[Cluster],
        options: Options,
        clock: Clock | None = None,
        on_close: Callable[[], None] = lambda: None,
    ) -> None:
        self.clock = clock or Clock()
        self.cluster = clusters[0]
        """Where new jobs go."""
        self.on_change: Callable[[], object] = lambda: None
        self.on_notice: Callable[[Notice], object] = lambda notice: None
        self.on_problem: Callable[[str], object] = lambda problem: None
        self._on_close = on_close
        self._pools = {lane: Pool(lane) for lane in Lane if lane is not Lane.SCHEDULER}
        self._users: dict[str, str | None] = {}
        self.monitors: dict[str, Monitor] = {}
        for cluster in clusters:
            self._add(cluster, options)
        self._jobs = JobSet()
        settings = self.cluster.settings
        self._hook = Hook(settings.notify.command, settings.timeout) if settings.notify.command else None

    def _add(self, cluster: Cluster, options: Options) -> None:
        user = None if options.all_users else options.user or cluster.user
        monitor = Monitor(cluster, user, options.interval, self.clock, self._pools[Lane.DISK])
        monitor.on_change = lambda: self.on_change()
        monitor.on_notice = self._pass_on
        cluster.on_warning = lambda message: None  # the snapshot has its own
        self._users[cluster.name] = user
        self.monitors[cluster.name] = monitor

    @property
    def main(self) -> Monitor:
        return self.monitors[self.cluster.name]

    def cluster_of(self, job: Job) -> Cluster:
        return self.monitors[job.cluster].cluster

    def is_mine(self, job: Job) -> bool:
        return job.user == self.cluster_of(job).user

    def start(self) -> None:
        for monitor in self.monitors.values():
            monitor.loop.start()

    def close(self) -> None:
        for pool in self._pools.values():
            pool.close()
        for monitor in self.monitors.values():
            monitor.loop.stop()
            monitor.cluster.close()
        self._on_close()

    def picture(self) -> Picture:
        """Raises what has ended a loop: a fault of ours must not look like a quiet queue."""
        for monitor in self.monitors.values():
            if monitor.loop.crash:
                raise monitor.loop.crash
        snapshots = {name: monitor.snapshot for name, monitor in self.monitors.items()}
        if any(self._jobs.on(name) is not snapshot.jobs for name, snapshot in snapshots.items()):
            self._jobs = JobSet({name: snapshot.jobs for name, snapshot in snapshots.items()})
        return Picture(snapshots, self._jobs)

    def trouble(self) -> str | None:
        """Why the jobs are stale, if they are."""
        return next(filter(None, (monitor.trouble() for monitor in self.monitors.values())), None)

    def want(self, wants: Wants) -> None:
        """In place of what was wanted before."""
        for monitor in self.monitors.values():
            monitor.want(wants)

    def touch(self) -> None:
        for monitor in self.monitors.values():
            monitor.touch()

    def refresh(self) -> None:
        for monitor in self.monitors.values():
            monitor.refresh()

    def set_period(self, period: Period) -> None:
        for monitor in self.monitors.values():
            monitor.set_period(period)

    def toggle_owner(self) -> None:
        self.watch(everyone=self._users[self.cluster.name] == self.cluster.user)

    def watch(self, everyone: bool) -> None:
        """Everyone's jobs, or else one's own."""
        for name, monitor in self.monitors.items():
            user = None if everyone else monitor.cluster.user
            if user != self._users[name]:
                self._users[name] = user
                monitor.set_user(user)

    def note_submission(self, cluster: Cluster, ids: Sequence[str]) -> None:
        if self._users[cluster.name] not in (None, cluster.user):
            self.watch(everyone=False)
        self.monitors[cluster.name].note_submission(ids)

    def run(self, lane: Lane, work: Callable[[], T], subject: Hashable = None) -> "Future[T]":
        """One-off work. On the scheduler's lane, the subject is the name of the cluster."""
        if lane is Lane.SCHEDULER:
            return self.monitors[str(subject)].loop.ask(work)
        return self._pools[lane].run(work, subject)

    def carry_out(self, order: Order, keys: Iterable[JobKey]) -> dict[JobKey, ActionResult]:
        """Send the order to each job's own cluster. An outage raises only if it is the one cluster concerned."""
        ids_by_cluster: dict[str, list[str]] = {}
        for key in keys:
            ids_by_cluster.setdefault(key.cluster, []).append(key.id)
        answers = {}
        for name, ids in ids_by_cluster.items():
            try:
                results = self._send(self.monitors[name], order, ids)
            except OartuiError as error:
                if len(ids_by_cluster) == 1:
                    raise
                results = [ActionResult(job_id, False, str(error)) for job_id in ids]
            answers.update({JobKey(name, result.id): result for result in results})
        return answers

    def _send(self, monitor: Monitor, order: Order, ids: list[str]) -> list[ActionResult]:
        if not isinstance(order, Action):
            return monitor.cluster.signal(ids, order.number)
        results = monitor.cluster.act(order, ids)
        monitor.note_request(order, [result.id for result in results if result.ok])
        return results

    def _pass_on(self, notice: Notice) -> None:
        if notice.event in self.cluster.settings.notify.on:
            self.on_notice(notice)
            if self._hook:
                self.run(Lane.HOOK, lambda: self._run_hook(notice))

    def _run_hook(self, notice: Notice) -> None:
        if problem := self._hook and self._hook.run(notice):
            self.on_problem(problem)
