"""The full-screen log. No key here changes a job."""

from textual.app import ComposeResult

from oartui.model.job import Job
from oartui.ui.actions import LOG
from oartui.ui.screens.base import KeyedScreen
from oartui.ui.session import Session
from oartui.ui.widgets.canvas import Drawing
from oartui.ui.widgets.log import LogView


class LogScreen(KeyedScreen):
    KIND = LOG
    HINTS = ("follow", "stream", "forward", "help", "close")

    def __init__(self, session: Session, job: Job, stderr: bool) -> None:
        super().__init__()
        self._session = session
        self._job = job
        self._stderr = stderr
        self.viewer = LogView(session.cluster.transport, "full-log")
        self.viewer.names_job = self.viewer.is_active = True

    def compose(self) -> ComposeResult:
        yield self.viewer
        yield Drawing(self.draw_footer, "footer")

    def on_mount(self) -> None:
        self.update()

    @property
    def scrolled(self) -> LogView:
        return self.viewer

    def update(self) -> None:
        self._job = self._session.monitor.snapshot.jobs.get(self._job.id, self._job)
        self.viewer.show(self._job, self._stderr, at_once=True)

    def do_stream(self) -> None:
        self._stderr = not self._stderr
        self.update()

    def do_follow(self) -> None:
        self.viewer.toggle_following()

    def do_right(self) -> None:
        self.viewer.scroll_sideways(1)

    def do_left(self) -> None:
        self.viewer.scroll_sideways(-1)
