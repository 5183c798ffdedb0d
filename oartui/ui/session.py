"""A cluster with its monitor. Free of Textual, so that the first query runs while that is being imported."""

from collections.abc import Sequence
from dataclasses import dataclass

from oartui.cluster import Cluster, open_cluster
from oartui.config import Settings
from oartui.demo import Demo
from oartui.monitor import Clock, Monitor

SLOW_SECONDS = 15


@dataclass(frozen=True, slots=True)
class Options:
    """What the command line asked for."""

    scheduler: str | None = None
    demo: bool = False
    user: str | None = None
    all_users: bool = False
    interval: float | None = None
    read_only: bool = False


class Session:
    def __init__(
        self, cluster: Cluster, options: Options, clock: Clock | None = None, demo: Demo | None = None
    ) -> None:
        self.cluster = cluster
        self._demo = demo
        self._user = None if options.all_users else options.user or cluster.user
        self.monitor = Monitor(cluster, self._user, options.interval, clock)
        cluster.on_warning = lambda message: None  # the monitor shows its own

    def toggle_owner(self) -> None:
        self._watch(None if self._user == self.cluster.user else self.cluster.user)

    def show_submission(self, ids: Sequence[str]) -> None:
        if self._user not in (None, self.cluster.user):
            self._watch(self.cluster.user)
        self.monitor.note_submission(ids)

    def _watch(self, user: str | None) -> None:
        self._user = user
        self.monitor.set_user(user)

    def trouble(self) -> str | None:
        """Why the jobs are stale, if they are. A query that hangs counts before it has timed out."""
        monitor = self.monitor
        busy_since = monitor.busy_since
        if monitor.snapshot.error is None and busy_since and monitor.clock.monotonic() - busy_since > SLOW_SECONDS:
            return f"{self.cluster.backend.title} has not answered for over {SLOW_SECONDS} s."
        return monitor.snapshot.error

    def close(self) -> None:
        self.monitor.stop()
        self.cluster.close()
        if self._demo:
            self._demo.remove()


def start_session(settings: Settings, options: Options) -> Session:
    demo = Demo(settings, options.read_only) if options.demo else None
    cluster = demo.cluster if demo else open_cluster(settings, options.scheduler, options.read_only)
    session = Session(cluster, options, demo=demo)
    session.monitor.start()
    return session
