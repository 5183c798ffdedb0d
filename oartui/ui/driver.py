"""Textual's link to the terminal, made fit for slow and old ones."""

import codecs
import os
from contextlib import suppress
from functools import cached_property, partial
from typing import TYPE_CHECKING, cast

from rich.segment import Segment
from textual.color import Color
from textual.drivers import linux_driver
from textual.filter import LineFilter

from oartui.ui.frames import ENTER_FULL_SCREEN, Frames, erases_in_colour
from oartui.ui.symbols import as_ascii

if TYPE_CHECKING:
    from oartui.ui.app import MonitorApp


class AsciiFilter(LineFilter):
    def apply(self, segments: list[Segment], background: Color) -> list[Segment]:
        return [Segment(as_ascii(text), style, control) for text, style, control in segments]


class Driver(linux_driver.LinuxDriver):
    _is_in_full_screen = False

    @cached_property
    def frames(self) -> Frames:
        return Frames(erases_in_colour())

    def start_application_mode(self) -> None:
        # One é from a Latin-1 terminal would otherwise end the app.
        decoder = partial(codecs.getincrementaldecoder("utf-8"), errors="replace")
        vars(linux_driver)["getincrementaldecoder"] = lambda encoding: decoder
        self.frames.forget()
        self._is_in_full_screen = cast("MonitorApp", self._app).take_over()
        super().start_application_mode()  # type: ignore[no-untyped-call]

    def _get_terminal_size(self) -> tuple[int, int]:
        """Textual prefers COLUMNS and LINES, which, once exported, no longer follow the terminal."""
        with suppress(OSError):
            if all(size := os.get_terminal_size(2)):
                return size.columns, size.lines
        return super()._get_terminal_size()

    def write(self, data: str) -> None:
        if self._is_in_full_screen and ENTER_FULL_SCREEN in data:  # again, it would wipe the preview
            self._is_in_full_screen, data = False, data.replace(ENTER_FULL_SCREEN, "")
        if data := self.frames.shortened(data):
            super().write(data)
