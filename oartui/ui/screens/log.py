"""The full-screen log. No key here changes a job."""

import os
import shlex
from collections.abc import Callable

from textual import events
from textual.app import ComposeResult

from oartui.logs.search import ERRORS, Match, needle_for, search
from oartui.model.errors import InputError, OartuiError
from oartui.model.job import Job
from oartui.transport.search import Needle
from oartui.ui.actions import LOG
from oartui.ui.bars import footer
from oartui.ui.screens.base import KeyedScreen, key_name
from oartui.ui.session import Session
from oartui.ui.spans import Painted, cut, span
from oartui.ui.widgets.canvas import Drawing
from oartui.ui.widgets.field import PromptRow
from oartui.ui.widgets.log import LogView


class LogScreen(KeyedScreen):
    KIND = LOG
    HINTS = ("search", "error", "follow", "stream", "wrap", "next_job", "pager", "help", "close")

    def __init__(self, session: Session, job: Job, neighbour: Callable[[Job, int], Job | None]) -> None:
        super().__init__()
        self._session, self._job, self._neighbour = session, job, neighbour
        self.viewer = LogView(session, "full-log")
        self.viewer.names_job = self.viewer.is_active = True
        self._footer = Drawing(self.draw_footer, "footer")
        self._prompt = PromptRow("/", "text to find; tab switches to a regular expression")
        self._is_regex = False
        self._needle: Needle | None = None
        self._backwards = False
        self._match: Match | None = None
        self._search_number = 0
        self._share_searched: float | None = None
        self._message = ""

    def compose(self) -> ComposeResult:
        yield from (self.viewer, self._prompt, self._footer)

    def on_mount(self) -> None:
        self.update()

    def on_unmount(self) -> None:
        self._search_number += 1

    @property
    def scrolled(self) -> LogView:
        return self.viewer

    def update(self) -> None:
        self._job = self._session.monitor.snapshot.jobs.get(self._job.id, self._job)
        path = self.viewer.path
        self.viewer.show(self._job, at_once=True)
        if path != self.viewer.path:
            self._stop_searching()
            self._match = None
        if self.is_active:
            self._session.insights.want([self._job] if self._job.detailed else [])

    async def take(self, event: events.Key | events.Paste) -> None:
        key, self._message = key_name(event), ""
        if not self._prompt.display:
            await super().take(event)
        elif key == "escape":
            self._prompt.close(self._footer)
        elif key in ("tab", "ctrl+r"):
            self._is_regex = not self._is_regex
            self._prompt.set_label("regex /" if self._is_regex else "/")
        elif key == "enter":
            self._begin_search(self._prompt.field.value)
        else:
            await self._prompt.field.edit(event)
        self._footer.redraw()

    def draw_footer(self, width: int, height: int) -> list[Painted]:
        if self._share_searched is not None:
            return [
                footer(
                    [(self.host.keymap.shown("back"), f"cancels the search, which is at {self._share_searched:.0%}")],
                    width,
                )
            ]
        if self._message:
            return [(cut([span(f" {self._message}", "warn")], width), "bar")]
        return super().draw_footer(width, height)

    def do_search(self) -> None:
        self._prompt.open(self._footer, "")

    def _begin_search(self, text: str) -> None:
        try:
            needle = needle_for(text, self._is_regex) if text else self._needle
        except InputError as error:
            self.host.tell(str(error), "warning")
            return
        self._prompt.close(self._footer)
        if needle:
            # At the end there is nothing below, and the latest match is the one that is wanted.
            page = self.viewer.view.page
            self._backwards = page is None or (page.at_end and page.start.offset > 0)
            self._needle, self._match = needle, None
            self._search(self._backwards)

    def do_next_match(self) -> None:
        self._search(self._backwards)

    def do_last_match(self) -> None:
        self._search(not self._backwards)

    def do_error(self) -> None:
        """The last error first, and then each time the one before."""
        is_first = self._needle is not ERRORS or self._match is None
        self._needle, self._backwards = ERRORS, True
        self._search(True, from_end=is_first)

    def _origin(self, backwards: bool) -> int:
        page, match = self.viewer.view.page, self._match
        if match and (page is None or self.viewer.is_moving or page.start.offset <= match.offset <= page.end):
            return match.line_start if backwards else match.line_end
        return 0 if page is None else page.end if backwards else page.start.offset

    def _search(self, backwards: bool, from_end: bool = False) -> None:
        needle, path, transport = self._needle, self.viewer.path, self._session.cluster.transport
        if needle is None or path is None:
            self._message = (
                f"{self.host.keymap.shown('search')} starts a search." if path else "There is no log to search."
            )
            return
        origin = None if from_end or (backwards and self.viewer.view.page is None) else self._origin(backwards)
        self._search_number += 1
        number, redraw = self._search_number, self.host.waker(self._footer.redraw)
        self.viewer.highlight(needle.pattern())

        def goes_on(share: float) -> bool:
            if number == self._search_number and share > 0:
                self._share_searched = share
                redraw()
            return number == self._search_number

        def work() -> Match | str:
            try:
                match = search(transport, path, needle, origin, backwards, goes_on)
            except (OSError, OartuiError) as error:
                return f"Cannot search the log: {error.strerror}." if isinstance(error, OSError) else str(error)
            what = "error" if needle is ERRORS else f"match for '{needle.text}'"
            hint = "" if from_end else f" {'above' if backwards else 'below'}"
            return match or f"No {'further ' * bool(self._match and not from_end)}{what}{hint}."

        def done(outcome: Match | str) -> None:
            if number == self._search_number:
                self._share_searched = None
                if isinstance(outcome, Match):
                    self._match = outcome
                    self.viewer.reveal(outcome, rows_above=self.viewer.page * 2 // 3 if needle is ERRORS else 2)
                else:
                    self._message = outcome
                self._footer.redraw()

        self.host.ask(work, done)

    def _stop_searching(self) -> None:
        self._search_number += 1
        self._share_searched = None

    def do_back(self) -> None:
        if self._share_searched is not None:
            self._stop_searching()
            self._message = "Search cancelled."
        elif self.viewer.pattern:
            self._stop_searching()
            self.viewer.highlight(None)
        else:
            self.leave()

    def do_stream(self) -> None:
        self.viewer.switch_stream()
        self._stop_searching()
        self._match = None

    def do_follow(self) -> None:
        self.viewer.toggle_following()

    def do_wrap(self) -> None:
        self.viewer.toggle_wrapping()

    def do_right(self) -> None:
        self.viewer.scroll_sideways(1)

    def do_left(self) -> None:
        self.viewer.scroll_sideways(-1)

    def do_next_job(self) -> None:
        self._go_to_job(1)

    def do_last_job(self) -> None:
        self._go_to_job(-1)

    def _go_to_job(self, direction: int) -> None:
        if job := self._neighbour(self._job, direction):
            self._job = job
            self.update()
        else:
            self._message = f"This is the {'last' if direction > 0 else 'first'} job."

    def do_pager(self) -> None:
        if self.viewer.path is None or self.viewer.view.page is None:
            self._message = "There is no log to open."
            return
        try:
            pager = shlex.split(os.environ.get("PAGER", "")) or ["less", "-R"]
        except ValueError as error:
            self._message = f"Cannot read $PAGER: {error}."
            return
        # Waiting for Enter keeps the output of a pager such as cat in view.
        self.host.hand_over(self._session.cluster, [*pager, self.viewer.path], pause=pager[0].endswith("cat"))
