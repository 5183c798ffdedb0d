"""The Textual app. It wires the screens, the themes and the toasts to a session."""

from concurrent.futures import Future
from dataclasses import replace
from functools import partial
from typing import ClassVar

from textual.screen import Screen

from oartui.monitor.notices import FAIL, FLAG, Notice
from oartui.monitor.options import Options
from oartui.monitor.session import Session
from oartui.settings.values import Settings
from oartui.ui.help.keys import help_lines
from oartui.ui.jobs.screen import JobsScreen
from oartui.ui.kit.commands import OF_THE_APP
from oartui.ui.kit.context import Context, KeptAcrossSwitch, Restart
from oartui.ui.kit.keymap import binding
from oartui.ui.kit.palette import Palette
from oartui.ui.kit.screen import KeyedScreen
from oartui.ui.kit.text_screen import TextScreen
from oartui.ui.kit.themes import INKS, textual_theme, theme_for
from oartui.ui.start.screen import StartScreen
from oartui.ui.terminal.app import TerminalApp

TICK_SECONDS = 5
_BRIEF_SECONDS = 4
_MOST_TOASTS = 2


class MonitorApp(TerminalApp[Restart]):
    CSS_PATH = "oartui.tcss"
    TITLE = "oartui"
    ENABLE_COMMAND_PALETTE = False  # we bind and fill the palette ourselves
    BINDINGS: ClassVar = [binding(command_id, action) for command_id, action in OF_THE_APP.items()]

    def __init__(
        self, settings: Settings, options: Options, opening: "Future[Session]", carried: KeptAcrossSwitch | None = None
    ) -> None:
        super().__init__()
        self.context = Context(self, settings, options, carried or KeptAcrossSwitch())
        self._opening = opening
        self._remembered = self.context.preferences.load()
        for theme in INKS:
            self.register_theme(textual_theme(theme))
        self.theme = settings.theme or theme_for(self._remembered.get("theme"))
        if self.no_color:
            self.theme = "ansi-dark"
            self.ansi_color = True

    def get_default_screen(self) -> Screen[None]:
        if self._opening.done() and not self._opening.exception():
            return self._jobs_screen(self._opening.result())
        start = StartScreen(self.context)
        self.context.when_done(
            self._opening, lambda session: self.push_screen(self._jobs_screen(session)), start.offer_alternatives
        )
        return start

    def on_mount(self) -> None:
        if changes := self.context.keymap.changes():
            self.set_keymap(changes)
        self.set_interval(TICK_SECONDS, self._update)
        if self.context.carried.greeting:
            self.context.tell(self.context.carried.greeting, "error")

    def _jobs_screen(self, session: Session) -> JobsScreen:
        context = self.context
        context.opened = session
        session.on_change = context.waker(self._update)
        session.on_notice = lambda notice: context.from_thread(partial(self._announce, notice))
        session.on_problem = lambda problem: context.from_thread(partial(context.tell, problem, "warning"))
        self.on_activity = session.touch
        return JobsScreen(context, self._remembered)

    def _update(self) -> None:
        for screen in self.screen_stack:
            if isinstance(screen, KeyedScreen) and screen.is_mounted:
                screen.update()

    def _announce(self, notice: Notice) -> None:
        now = self.context.now()
        # Good news gets no toast if toasts would pile up over the table. It is still listed among the notices.
        is_crowded = sum((now - at).total_seconds() < _BRIEF_SECONDS for at, _ in self.context.notices) >= _MOST_TOASTS
        self.context.notices.append((now, replace(notice, jobs=notice.jobs[:1], parts=())))
        chosen = self.context.settings.notify
        if chosen.toast and notice.event == FAIL:
            self.context.toast(notice.text, "error", seconds=10)
        elif chosen.toast and notice.event == FLAG:
            self.context.toast(notice.text, "warning", seconds=10)
        elif chosen.toast and not is_crowded:
            self.context.toast(notice.text, seconds=_BRIEF_SECONDS)
        if chosen.bell:
            self.bell()

    def action_theme(self, name: str = "") -> None:
        if self.no_color:
            self.context.tell("NO_COLOR is set, so the terminal's own colours are used.", "warning")
        else:
            self.theme = name or ("light" if self.current_theme.dark else "dark")
            self.context.remember(theme=self.theme)

    def action_help(self) -> None:
        self.push_screen(
            TextScreen(self.context, "Help", partial(help_lines, self.context.keymap, self.context.settings.commands))
        )

    def action_palette(self) -> None:
        self.push_screen(Palette())
