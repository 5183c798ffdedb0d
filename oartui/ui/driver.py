"""Textual's link to the terminal, made fit for a slow one."""

import codecs
import os
from functools import cached_property, partial

from textual.drivers import linux_driver

from oartui.ui.frames import Frames

_ERASE_IN_COLOUR = ("xterm", "tmux", "linux", "rxvt", "alacritty", "foot", "putty", "wezterm")


def erases_in_colour() -> bool:
    """GNU screen does not, whatever TERM says inside it."""
    return os.environ.get("TERM", "").startswith(_ERASE_IN_COLOUR) and "STY" not in os.environ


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

    def write(self, data: str) -> None:
        if data := self.frames.shortened(data):
            super().write(data)
