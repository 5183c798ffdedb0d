"""Opening a session in the background, so that its first query runs while the screens are still being imported."""

from concurrent.futures import Future, wait

from oartui.cluster.connect import open_cluster, open_transport
from oartui.cluster.demo import Demo
from oartui.monitor.lanes import Lane, Pool
from oartui.monitor.session import Options, Session
from oartui.settings.values import Settings

_CLOSING_SECONDS = 0.7


class Opening:
    def __init__(self, settings: Settings, options: Options) -> None:
        """Connects first, while the terminal is still free for a password."""
        self._settings = settings
        self._options = options
        self._transport = open_transport(settings)
        self.future: Future[Session] = Pool(Lane.SCHEDULER).run(self._open)
        """Finding the scheduler that answers may take a while."""

    @property
    def session(self) -> Session | None:
        """If it is open by now."""
        return self.future.result() if self.future.done() and not self.future.exception() else None

    def _open(self) -> Session:
        options = self._options
        if options.demo:
            demo = Demo(self._settings, options.read_only)
            session = Session([demo.cluster], options, on_close=demo.remove)
        else:
            cluster = open_cluster(self._settings, options.scheduler, options.read_only, self._transport)
            session = Session([cluster], options)
        session.start()
        return session

    def close(self) -> None:
        self._transport.close()
        wait([self.future], _CLOSING_SECONDS)
        if self.session:
            self.session.close()
