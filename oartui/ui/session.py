"""A cluster with its monitor. Free of Textual, so that the first query runs while that is being imported."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from oartui.cluster.cluster import Cluster
from oartui.cluster.connect import open_cluster, open_transport
from oartui.model.job import Job
from oartui.monitor.insights import Insights
from oartui.monitor.loop import Clock, Monitor
from oartui.settings.values import Settings
from oartui.transport.base import Transport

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
    ssh: str | None = None


class Session:
    def __init__(
        self,
        cluster: Cluster,
        options: Options,
        clock: Clock | None = None,
        on_close: Callable[[], None] = lambda: None,
    ) -> None:
        self.cluster = cluster
        self._on_close = on_close
        self._user = None if options.all_users else options.user or cluster.user
        self.monitor = Monitor(cluster, self._user, options.interval, clock)
        self.insights = Insights(cluster, self.monitor.clock.now)
        self.stream_choice: tuple[str, bool] | None = None
        """The job for which the user last chose a stream, and whether that was stderr."""
        cluster.on_warning = lambda message: None  # the monitor shows its own

    def toggle_owner(self) -> None:
        self.watch(None if self._user == self.cluster.user else self.cluster.user)

    def show_submission(self, ids: Sequence[str]) -> None:
        if self._user not in (None, self.cluster.user):
            self.watch(self.cluster.user)
        self.monitor.note_submission(ids)

    def watch(self, user: str | None) -> None:
        if user != self._user:
            self._user = user
            self.monitor.set_user(user)

    def shows_stderr(self, job: Job) -> bool:
        """The user's choice holds for other jobs too, except that one which failed opens on its errors."""
        chosen_for, stderr = self.stream_choice or (None, False)
        return stderr if chosen_for == job.id else stderr or self.insights.of(job).prefers_stderr

    def trouble(self) -> str | None:
        """Why the jobs are stale, if they are. A query that hangs counts before it has timed out."""
        monitor = self.monitor
        busy_since = monitor.busy_since
        if monitor.snapshot.error is None and busy_since and monitor.clock.monotonic() - busy_since > SLOW_SECONDS:
            return f"{self.cluster.backend.title} has not answered for over {SLOW_SECONDS} s."
        return monitor.snapshot.error

    def close(self) -> None:
        self.monitor.stop()
        self.insights.stop()
        self.cluster.close()
        self._on_close()


def start_session(settings: Settings, options: Options, transport: Transport | None = None) -> Session:
    if options.demo:
        from oartui.demo import Demo

        demo = Demo(settings, options.read_only)
        session = Session(demo.cluster, options, on_close=demo.remove)
    else:
        session = Session(open_cluster(settings, options.scheduler, options.read_only, transport), options)
    session.monitor.start()
    return session


class Opening:
    """A session being opened in a thread, since finding the scheduler that answers may take a while."""

    def __init__(self, settings: Settings, options: Options) -> None:
        """Connects first, while the terminal is still free for a password."""
        self.session: Session | None = None
        self._error: Exception | None = None
        self._transport = open_transport(settings)
        self._thread = threading.Thread(target=self._open, args=(settings, options), daemon=True)
        self._thread.start()

    def _open(self, settings: Settings, options: Options) -> None:
        try:
            self.session = start_session(settings, options, self._transport)
        except Exception as error:  # raised again in `result`
            self._error = error

    def result(self) -> Session:
        self._thread.join()
        if self.session is None:
            raise self._error or RuntimeError("the session was not opened")
        return self.session

    def close(self) -> None:
        self._transport.close()
        self._thread.join(0.7)
        if self.session:
            self.session.close()
