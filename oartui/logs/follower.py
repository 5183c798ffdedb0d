"""Keeping a page of a log up to date, in a thread that a dead mount may block for ever."""

import errno
import threading
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

from oartui.logs.finder import FoundLog
from oartui.logs.pages import LogFile, Page
from oartui.logs.terminal import Place
from oartui.model.errors import OartuiError
from oartui.transport.base import Transport

POLL_SECONDS = 0.5
MOST_STUCK = 8
_HUNG_SECONDS = 5


@dataclass(frozen=True, slots=True)
class View:
    page: Page | None = None
    error: OSError | None = None
    following: bool = True
    was_seen: bool = False
    """Whether the file was ever read, so that a missing one has been removed."""
    found: FoundLog | None = None
    """Which file that is, once it has been looked for."""


class Follower:
    """Polls by reopening the file, since NFS sends no events. Every method returns at once."""

    _alive: ClassVar[set["Follower"]] = set()

    def __init__(
        self, transport: Transport, find: Callable[[], FoundLog], rows: int, on_change: Callable[[], object]
    ) -> None:
        """`find` is called at each look, since a rerun may rename the log and a later job may overwrite it."""
        self._find = find
        self.view = View()
        self.poll_seconds = POLL_SECONDS
        self.crash: BaseException | None = None
        self._file = LogFile(transport, "")
        self._rows = max(rows, 1)
        self._top: Place | None = None
        self.busy_since: float | None = None
        self._on_change = on_change
        self._orders: deque[Callable[[], None]] = deque()
        self._wake = threading.Event()
        self._closed = self._is_carrying_out = False
        if sum(other.is_hung for other in self._alive.copy()) >= MOST_STUCK:
            self.view = View(error=OSError(errno.ETIMEDOUT, "earlier reads still hang on a disk that does not answer"))
        else:
            self._alive.add(self)
            threading.Thread(target=self._run, name="log", daemon=True).start()

    @property
    def is_hung(self) -> bool:
        since = self.busy_since
        return since is not None and time.monotonic() - since > _HUNG_SECONDS

    def close(self) -> None:
        self._closed = True
        self._wake.set()

    @property
    def is_moving(self) -> bool:
        """Whether the view is yet to catch up with what was asked."""
        return bool(self._orders) or self._is_carrying_out

    def resize(self, rows: int, wrap_at: int | None = None) -> None:
        self._order(lambda: self._resize(rows, wrap_at))

    def follow(self) -> None:
        self._order(lambda: self._go_to(None))

    def go_to(self, place: Place, rows_above: int = 0) -> None:
        self._order(lambda: self._go_to(self._file.moved(place, -rows_above) if rows_above else place))

    def scroll(self, rows: int) -> None:
        self._order(lambda: self._scroll(rows))

    def _order(self, order: Callable[[], None]) -> None:
        self._orders.append(order)
        self._wake.set()

    def _resize(self, rows: int, wrap_at: int | None) -> None:
        if self._top is not None and wrap_at != self._file.wrap_at:
            self._top = Place(self._top.offset)
        self._rows = max(rows, 1)
        self._file.wrap_at = wrap_at

    def _go_to(self, place: Place | None) -> None:
        self._top = place

    def _scroll(self, rows: int) -> None:
        if self._top is None and rows > 0:
            return
        top = self._file.moved(self._file.tail(self._rows).start if self._top is None else self._top, rows)
        # Scrolling down to the end follows again.
        self._top = None if rows > 0 and self._file.page(top, self._rows).at_end else top

    def _run(self) -> None:
        try:
            while not self._closed:
                self._wake.clear()
                self.busy_since = time.monotonic()
                self._is_carrying_out = bool(self._orders)
                view = self._look()
                self.busy_since = None
                if _shown(view) != _shown(self.view):
                    self.view = view
                    self._on_change()
                self._is_carrying_out = False
                self._wake.wait(self.poll_seconds)
        except BaseException as error:
            self.crash = error
            self._on_change()
        finally:
            self._alive.discard(self)

    def _look(self) -> View:
        source = self._file.source
        old = self.view
        found = old.found
        try:
            found = self._find()
            if found.path is None:
                return View(None, None, self._top is None, old.was_seen, found)
            source.path = found.path
            before = source.info
            if source.refresh():
                self._top = None if self._top is None else Place(0)
            if old.page is not None and source.info == before and found == old.found and not self._orders:
                return old
            while self._orders:
                self._orders.popleft()()
            page = self._file.tail(self._rows) if self._top is None else self._file.page(self._top, self._rows)
        except BlockingIOError:
            return old
        except (OSError, OartuiError) as error:
            while len(self._orders) > 20:  # the rest wait for the file, such as a new size
                self._orders.popleft()
            failure = error if isinstance(error, OSError) else OSError(errno.EIO, str(error))
            return View(None, failure, self._top is None, old.was_seen, found)
        return View(page, None, self._top is None, True, found)


def _shown(view: View) -> tuple[object, ...]:
    """The parts of a view that are drawn. Errors are never equal, so their text stands for them."""
    return view.page, view.following, str(view.error), view.found
