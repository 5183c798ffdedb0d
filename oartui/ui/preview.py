"""The first rows, drawn while Textual is still being imported, which takes longer than most schedulers do."""

import os
import sys
import termios
import threading
from contextlib import suppress

from rich.console import COLOR_SYSTEMS, Console

from oartui.query.arrangement import Choices, arrange
from oartui.query.rows import remembered_sort
from oartui.settings.values import Settings
from oartui.store.location import state_folder
from oartui.store.preferences import Preferences
from oartui.ui import bars, table_lines
from oartui.ui.columns import Context, lay_out
from oartui.ui.frames import ENTER_FULL_SCREEN, Frames, erases_in_colour
from oartui.ui.session import Opening, Session
from oartui.ui.spans import Painted
from oartui.ui.symbols import as_ascii, needs_ascii
from oartui.ui.themes import INKS, PLAIN_INKS, styled, theme_for

_HIDE_CURSOR, _LEAVE_FULL_SCREEN = "\x1b[?25l", "\x1b[m\x1b[?1049l\x1b[?25h"
_LOCAL_MODES = 3


class Preview:
    """Keys typed meanwhile wait for the app."""

    def __init__(self, opening: Opening, settings: Settings) -> None:
        self._opening, self._settings = opening, settings
        self._stopped = threading.Event()
        self._drawing = threading.Lock()
        self._modes: list[int | list[bytes | int]] | None = None
        threading.Thread(target=self._draw_when_listed, name="preview", daemon=True).start()

    def stop(self) -> None:
        with self._drawing:
            self._stopped.set()

    def hand_over(self) -> bool:
        """Returns whether the terminal is already in full screen."""
        self.stop()
        modes, self._modes = self._modes, None
        if modes:
            with suppress(termios.error):
                termios.tcsetattr(0, termios.TCSANOW, modes)
        return modes is not None

    def close(self) -> None:
        """For when the app never took over."""
        if self.hand_over():
            _write(_LEAVE_FULL_SCREEN)

    def _draw_when_listed(self) -> None:
        while not ((session := self._opening.session) and session.monitor.snapshot.updated):
            if self._stopped.wait(0.005):
                return
        with suppress(OSError, termios.error):
            frame = session.monitor.snapshot.jobs and self._frame(session, *os.get_terminal_size(2))
            with self._drawing:
                if frame and not self._stopped.is_set():
                    self._modes, quiet = termios.tcgetattr(0), termios.tcgetattr(0)
                    quiet[_LOCAL_MODES] &= ~termios.ECHO
                    termios.tcsetattr(0, termios.TCSANOW, quiet)
                    _write(ENTER_FULL_SCREEN + _HIDE_CURSOR + frame)

    def _frame(self, session: Session, width: int, height: int) -> str:
        remembered = Preferences(state_folder()).load()
        theme = self._settings.theme or theme_for(remembered.get("theme"))
        inks = PLAIN_INKS if "NO_COLOR" in os.environ else INKS[theme]
        lines = self._lines(session, remembered, width, height)
        colours = COLOR_SYSTEMS[Console(force_terminal=True).color_system or "truecolor"]  # as Textual decides
        frame = ""
        for y, painted in enumerate([*lines, *[((), "")] * height][:height], 1):
            pieces = [(text, style) for text, style, _ in styled(painted, inks, width) if style is not None]
            frame += f"\x1b[{y};1H" + "".join(style.render(text, color_system=colours) for text, style in pieces)
        frames = Frames(erases_in_colour())
        return frames.shortened(as_ascii(frame) if needs_ascii() else frame)

    def _lines(self, session: Session, remembered: dict[str, object], width: int, height: int) -> list[Painted]:
        snapshot, now = session.monitor.snapshot, session.monitor.clock.now()
        arrangement = arrange(snapshot.jobs, Choices(sort=remembered_sort(remembered)), now)
        widths = lay_out(
            width,
            arrangement.overview.content_widths,
            self._settings.columns,
            snapshot.user != session.cluster.user,
            remembered.get("progress") is True,
        )
        context = Context(now, snapshot.jobs, {}, widths, session.insights.of)
        rows = [
            [table_lines.gutter(row), *table_lines.cells(row, arrangement, context)]
            for row in arrangement.rows[: max(height // 2 - 3, 1)]  # the panes will take the rest
        ]
        return [
            bars.header(session.cluster, snapshot, arrangement.overview.counts, False, now, width),
            *bars.banner(snapshot, None, now, width),
            table_lines.heads(arrangement, context),
            *((table_lines.in_one_ink(row), "cursor") for row in rows[:1]),
            *((row, "") for row in rows[1:]),
        ]


def _write(text: str) -> None:
    with suppress(OSError):
        print(text, end="", file=sys.__stderr__, flush=True)
