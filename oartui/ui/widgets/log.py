"""A job's log, as a pane or full screen."""

import posixpath
from functools import lru_cache

from rich.ansi import AnsiDecoder
from rich.cells import cell_len, set_cell_size
from rich.console import Console
from rich.style import Style
from textual.timer import Timer

from oartui.logs.absence import why_empty, why_no_path, why_unreadable
from oartui.logs.follower import POLL_SECONDS, Follower, View
from oartui.model.job import Job
from oartui.transport.base import Transport
from oartui.ui.spans import Line, Span, keep_end, paragraph, rule, span
from oartui.ui.widgets.canvas import Canvas, Painted, plain

SETTLE_SECONDS = 0.15
"""A log is read only once the cursor has rested on its job."""
_LATE_OUTPUT_SECONDS = 60
_CONSOLE = Console(color_system=None)


@lru_cache(maxsize=512)
def coloured(text: str) -> tuple[Span, ...]:
    if "\x1b" not in text:
        return ((text.expandtabs(8), ""),)
    decoded = AnsiDecoder().decode_line(text)
    decoded.expand_tabs(8)
    return tuple((piece.text, piece.style or Style()) for piece in decoded.render(_CONSOLE) if piece.text)


def _from_column(line: Line, column: int) -> Line:
    shifted: list[Span] = []
    for text, ink in line:
        width = cell_len(text)
        if column < width:
            shifted.append((text[len(set_cell_size(text, column)) :] if column else text, ink))
        column = max(column - width, 0)
    return shifted


class LogView(Canvas):
    def __init__(self, transport: Transport, id: str | None = None) -> None:
        super().__init__(id)
        self.job: Job | None = None
        self.stderr = False
        self.is_active = False
        self.names_job = False
        self._transport = transport
        self._path: str | None = None
        self._follower: Follower | None = None
        self._settling: Timer | None = None
        self._left = 0

    @property
    def page(self) -> int:
        return max(self.size.height - 1, 1)

    @property
    def view(self) -> View:
        return self._follower.view if self._follower else View()

    def show(self, job: Job | None, stderr: bool, at_once: bool = False) -> None:
        self.job, self.stderr = job, stderr
        path = None if job is None else job.stderr if stderr else job.stdout
        if path != self._path:
            self.stop()
            self._path = path
            if path and at_once:
                self._start()
            elif path:
                self._settling = self.set_timer(SETTLE_SECONDS, self._start)
        self._set_pace()
        self.redraw()

    def stop(self) -> None:
        if self._settling:
            self._settling.stop()
        if self._follower:
            self._follower.close()
        self._path, self._follower, self._settling, self._left = None, None, None, 0

    def _start(self) -> None:
        if self._path and self._follower is None:
            self._follower = Follower(self._transport, self._path, self.page, self.host.waker(self._changed))
            self._set_pace()
            self.redraw()

    def _set_pace(self) -> None:
        if self._follower and self.job:
            ended = self.job.ended if self.job.finished else None
            is_settled = ended and (self.host.now() - ended).total_seconds() > _LATE_OUTPUT_SECONDS
            self._follower.poll_seconds = 10 if is_settled else POLL_SECONDS

    def _changed(self) -> None:
        if self._follower and self._follower.crash:
            raise self._follower.crash
        self.redraw()

    def on_resize(self) -> None:
        if self._follower:
            self._follower.resize(self.page)

    def on_unmount(self) -> None:
        self.stop()

    def scroll_by(self, rows: int) -> None:
        if self._follower:
            self._follower.scroll(rows)

    def scroll_to_edge(self, end: bool) -> None:
        if self._follower and end:
            self._follower.follow()
        elif self._follower:
            self._follower.go_to(0)

    def scroll_sideways(self, direction: int) -> None:
        page = self.view.page
        widest = max((len(line.text) for line in page.lines), default=0) if page else 0
        left = max(self._left + direction * (self.size.width // 2), 0)
        self._left = left if left < widest or direction < 0 else self._left
        self.redraw()

    def toggle_following(self) -> None:
        view = self.view
        if self._follower and view.following and view.page:
            self._follower.go_to(view.page.start)
        else:
            self.scroll_to_edge(end=True)

    def draw(self, width: int, height: int) -> list[Painted]:
        job, view = self.job, self.view
        if job is None:
            return plain([rule((), width)])
        note = self._note(job, view)
        top = rule(self._title(job, width - len(note) - 9), width, note, self.is_active)
        if view.page and view.page.lines:
            lines = view.page.lines[-self.page :] if view.following else view.page.lines
            return plain([top, *([(" ", ""), *_from_column(coloured(line.text), self._left)] for line in lines)])
        return plain([top, *paragraph(self._why_blank(job, view), width, "muted")])

    def _title(self, job: Job, room: int) -> Line:
        stream = "stdout+stderr" if job.stdout and job.stdout == job.stderr else "stderr" if self.stderr else "stdout"
        owner = f"{job.id} {job.name or ''}".strip()[:30] + " · " if self.names_job else ""
        path = self._path or ""
        if job.workdir and path.startswith(job.workdir.rstrip("/") + "/"):
            path = posixpath.relpath(path, job.workdir)
        head = span(owner + stream, "strong")
        return [head, span(" " + keep_end(path, room - cell_len(head[0]) - 1), "muted")] if path else [head]

    def _note(self, job: Job, view: View) -> str:
        if view.page is None:
            return ""
        column = f"from column {self._left + 1} · " if self._left else ""
        if view.following:
            return column + (job.state.value if job.finished else "following")
        place = f"{100 * view.page.end // max(view.page.size, 1)}%"
        return column + (place if job.finished else f"paused · {place}")

    def _why_blank(self, job: Job, view: View) -> str:
        if self._path is None:
            return why_no_path(job)
        if view.error:
            return why_unreadable(job, view.error, view.was_seen)
        if view.page is None:
            return "Reading…" if self._follower else ""
        other = "stdout" if self.stderr else "stderr"
        hint = f" {self.host.keymap.shown('stream')} shows {other}." if job.stdout != job.stderr else ""
        return why_empty(job) + hint
