"""Textual's link to the terminal, made fit for slow and old ones."""

import codecs
import os
from contextlib import suppress
from functools import cached_property, partial

from rich.segment import Segment
from textual.color import Color
from textual.drivers import linux_driver
from textual.filter import LineFilter

from oartui.ui.terminal.frames import Frames, erases_in_colour
from oartui.ui.terminal.symbols import as_ascii


class AsciiFilter(LineFilter):
    def apply(self, segments: list[Segment], background: Color) -> list[Segment]:
        return [Segment(as_ascii(text), style, control) for text, style, control in segments]


class Driver(linux_driver.LinuxDriver):
    @cached_property
    def frames(self) -> Frames:
        return Frames(erases_in_colour())

    def start_application_mode(self) -> None:
        # One é from a Latin-1 terminal would otherwise end the app.
        decoder = partial(codecs.getincrementaldecoder("utf-8"), errors="replace")
        vars(linux_driver)["getincrementaldecoder"] = lambda encoding: decoder
        self.frames.forget()
        super().start_application_mode()  # type: ignore[no-untyped-call]

    def _get_terminal_size(self) -> tuple[int, int]:
        """Textual prefers COLUMNS and LINES, which, once exported, no longer follow the terminal."""
        with suppress(OSError):
            size = os.get_terminal_size(2)
            if size.columns and size.lines:
                return size.columns, size.lines
        return super()._get_terminal_size()

    def write(self, data: str) -> None:
        if data := self.frames.shortened(data):
            super().write(data)
