"""Searching the log that is on screen, in the background."""

from collections.abc import Callable
from concurrent.futures import Future

from oartui.logs.search import ERRORS, Match
from oartui.model.errors import OartuiError
from oartui.model.needle import Needle
from oartui.monitor.lanes import Lane
from oartui.ui.kit.context import Context
from oartui.ui.log.view import LogView


class Search:
    def __init__(self, context: Context, viewer: LogView, on_change: Callable[[], object]) -> None:
        self.needle: Needle | None = None
        self.backwards = False
        self.match: Match | None = None
        self.share_searched: float | None = None
        """Set while a search takes long."""
        self.message = ""
        self._context = context
        self._viewer = viewer
        self._on_change = on_change
        self._number = 0
        self._future: Future[Match | str] | None = None

    def stop(self) -> None:
        self._number += 1
        self.share_searched = None
        if self._future:
            self._future.cancel()

    def forget_place(self) -> None:
        """Another log is shown."""
        self.stop()
        self.match = None

    def begin(self, needle: Needle) -> None:
        # At the end there is nothing below, and the latest match is the one that is wanted.
        page = self._viewer.view.page
        self.backwards = page is None or (page.at_end and page.start.offset > 0)
        self.needle = needle
        self.match = None
        self.find(self.backwards)

    def begin_at(self, needle: Needle, offset: int) -> None:
        self.needle = needle
        self.find(backwards=False, offset=offset)

    def find_error(self) -> None:
        """The last error first, and then each time the one before."""
        is_first = self.needle is not ERRORS or self.match is None
        self.needle = ERRORS
        self.backwards = True
        self.find(backwards=True, from_end=is_first)

    def find(self, backwards: bool, from_end: bool = False, offset: int | None = None) -> None:
        viewer = self._viewer
        needle = self.needle
        path = viewer.path
        if viewer.job is None or path is None:
            self.message = "There is no log to search."
            return
        if needle is None:
            self.message = f"{self._context.keymap.shown('search')} starts a search."
            return
        self.stop()
        number = self._number
        files = self._context.session.cluster_of(viewer.job).files
        origin = offset if from_end or offset is not None else self._origin(backwards)
        not_found = self._not_found(needle, backwards, from_end)
        redraw = self._context.waker(self._on_change)
        viewer.highlight(needle.pattern())

        def goes_on(share: float) -> bool:
            if number == self._number and share > 0:
                self.share_searched = share
                redraw()
            return number == self._number

        def work() -> Match | str:
            try:
                return files.search(path, needle, origin, backwards, goes_on) or not_found
            except OSError as error:
                return f"Cannot search the log: {error.strerror}."
            except OartuiError as error:
                return str(error)

        def done(outcome: Match | str) -> None:
            if number == self._number:
                self._take(outcome)

        self._future = self._context.run(Lane.DISK, work, done, subject=("search", path))

    def _take(self, outcome: Match | str) -> None:
        self.share_searched = None
        if isinstance(outcome, Match):
            self.match = outcome
            self._viewer.reveal(outcome, rows_above=self._viewer.page * 2 // 3 if self.needle is ERRORS else 2)
        else:
            self.message = outcome
        self._on_change()

    def _origin(self, backwards: bool) -> int | None:
        """None is the end."""
        page = self._viewer.view.page
        match = self.match
        if page is None and backwards:
            return None
        if match and (page is None or self._viewer.is_moving or page.start.offset <= match.offset <= page.end):
            return match.line_start if backwards else match.line_end
        if page is None:
            return 0
        return page.end if backwards else page.start.offset

    def _not_found(self, needle: Needle, backwards: bool, from_end: bool) -> str:
        what = "error" if needle is ERRORS else f"match for '{needle.text}'"
        if from_end:
            return f"No {what}."
        further = "further " if self.match else ""
        return f"No {further}{what} {'above' if backwards else 'below'}."
