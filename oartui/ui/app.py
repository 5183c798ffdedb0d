"""The Textual app: it routes keys to the screen in front, and work to threads."""

import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from functools import partial
from typing import TYPE_CHECKING, TypeVar

from rich.style import Style
from textual import events
from textual.app import App, SuspendNotSupported
from textual.filter import LineFilter
from textual.notifications import SeverityLevel
from textual.screen import Screen
from textual.widget import AwaitMount

from oartui.cluster.cluster import Cluster
from oartui.model.errors import InputError, OartuiError
from oartui.model.text import many_lines
from oartui.monitor.loop import Clock
from oartui.query.rows import remembered_sort
from oartui.schedulers.registry import THIS_MACHINE
from oartui.settings.values import Settings
from oartui.store.location import state_folder
from oartui.store.preferences import Preferences
from oartui.ui.actions import COMMANDS, TEXT, Keymap
from oartui.ui.driver import AsciiFilter, Driver
from oartui.ui.lifetime import run_on_terminal
from oartui.ui.notifying import Notifier
from oartui.ui.screens.base import KeyedScreen, Notice, key_name
from oartui.ui.screens.jobs import JobsScreen
from oartui.ui.session import Opening, Options, Session
from oartui.ui.symbols import needs_ascii
from oartui.ui.themes import INKS, PLAIN_INKS, textual_theme, theme_for

if TYPE_CHECKING:
    from oartui.ui.form.draft import Draft

T = TypeVar("T")
TICK_SECONDS = 5


class MonitorApp(App[None], inherit_bindings=False):
    CSS_PATH = "oartui.tcss"
    ENABLE_COMMAND_PALETTE = False
    TITLE = "oartui"

    def __init__(
        self,
        settings: Settings,
        options: Options,
        source: Session | Opening,
        drafts: "dict[str | None, Draft] | None" = None,
    ) -> None:
        super().__init__(driver_class=Driver)
        self.settings, self.options = settings, options
        self.keymap = Keymap(settings)
        self.session = source if isinstance(source, Session) else source.session
        self._opening = source if isinstance(source, Opening) else None
        self.drafts = {} if drafts is None else drafts
        """The form of each cluster, which outlives a switch."""
        self.next_cluster: str | None = None
        self.take_over: Callable[[], bool] = lambda: False
        """Takes the terminal from the preview, and says whether that had drawn on it."""
        self.greeting: str | None = None
        self.last_words: str | None = None
        self.crash: BaseException | None = None
        self.changes_under_way = 0
        self.unreported = ""
        """How far a sweep has come, which the user must be told after quitting in the middle of it."""
        self._clock = self.session.monitor.clock if self.session else Clock()
        self._preferences = Preferences(state_folder())
        self._remembered = self._preferences.load()
        self._saving = threading.Lock()
        self._unsaved: dict[str, object] = {}
        self._waiting_screens: list[Screen[None]] = []
        self._ascii = [AsciiFilter()] if needs_ascii() else []
        self.animation_level = "none"
        for theme in INKS:
            self.register_theme(textual_theme(theme))
        self.theme = settings.theme or theme_for(self._remembered.get("theme"))
        if self.no_color:
            self.theme, self.ansi_color = "ansi-dark", True

    @property
    def inks(self) -> dict[str, Style]:
        return INKS.get(self.theme, PLAIN_INKS)

    @property
    def is_read_only(self) -> bool:
        return self.session is not None and self.session.cluster.read_only

    def now(self) -> datetime:
        return self._clock.now()

    def get_line_filters(self) -> Sequence[LineFilter]:
        # Without colour, the inks are already the terminal's own; Textual's filters would paint them grey.
        return [*(() if self.no_color else super().get_line_filters()), *self._ascii]

    def get_default_screen(self) -> Screen[None]:
        return self._jobs_screen(self.session) if self.session else Notice("Looking for the scheduler…")

    def on_mount(self) -> None:
        self.set_interval(TICK_SECONDS, self._update)
        if self.greeting:
            self.tell(self.greeting, "error")
        if self._opening and not self.session:
            self._await(self._opening)

    def _jobs_screen(self, session: Session) -> JobsScreen:
        self.session = session
        session.monitor.on_change = session.insights.on_change = self.waker(self._update)
        notifier = Notifier(self)
        session.monitor.on_notice = lambda notice: self._from_thread(partial(notifier.pass_on, notice))
        return JobsScreen(session, remembered_sort(self._remembered), self._remembered.get("progress") is True)

    def _await(self, opening: Opening) -> None:
        self._opening = opening
        self.ask(opening.result, lambda session: self.push_screen(self._jobs_screen(session)), self._offer_alternatives)

    def _offer_alternatives(self, problem: OartuiError) -> None:
        from oartui.ui.screens.dialogs import Choice, Chooser, Prompt

        def start(options: Options) -> None:
            self.next_cluster = (self.settings.cluster or "") if options == self.options else ""
            self.options = options
            self.exit()

        def connect(host: str) -> None:
            if not host.strip():
                raise InputError("Give a host, as you would to ssh.")
            self.options = replace(self.options, ssh=host.strip())
            self.next_cluster = ""
            self.exit()

        def ask_host() -> None:
            self._offer_alternatives(problem)  # to come back to
            self.push_screen(Prompt("Which host? Give it as you would to ssh.", "", connect))

        def give_up() -> None:
            self.exit(return_code=problem.exit_status)
            self.last_words = str(problem).strip()

        choices = [
            Choice("Look again", partial(start, self.options), "r"),
            Choice(
                "Try the demo",
                partial(start, replace(self.options, demo=True, ssh=None)),
                "d",
                "example jobs, removed on exit",
            ),
            Choice(
                "Run jobs on this machine", partial(start, replace(self.options, scheduler=THIS_MACHINE, ssh=None)), "m"
            ),
            Choice("Reach a cluster over SSH", ask_host, "s"),
            *(Choice(f"The cluster {name}", partial(self._switch_to, name)) for name in self.settings.clusters),
            Choice("Quit", give_up, "q", "to load the scheduler's module first"),
        ]
        self.push_screen(Chooser(str(problem).strip(), choices, cancelled=give_up))

    def close_session(self) -> None:
        if closing := self._opening or self.session:
            closing.close()

    def _update(self) -> None:
        if crash := self.session and (self.session.monitor.crash or self.session.insights.crash):
            raise crash
        for screen in self.screen_stack:
            if isinstance(screen, KeyedScreen) and screen.is_mounted:
                screen.update()
        self._show_waiting_screen()

    async def on_event(self, event: events.Event) -> None:
        if isinstance(event, events.InputEvent | events.Paste) and self.session:
            self.session.monitor.touch()
        if isinstance(event, events.Resize):  # also sent after ctrl+z; even the same size may come with cells lost
            self.do_repaint()
            # Textual passes it on from a timer, which it skips if the process stalls, and then never sets again.
            if self.screen_stack and event.size != self.size:
                self.screen.post_message(events.Resize(event.size, event.size))
        # Textual hands keys to the focused widget's own queue. Over a slow link they come in bursts, and
        # the letters after `/` or `N` would reach the table, where capitals change jobs.
        if isinstance(event, events.Key | events.Paste) and self.screen_stack:
            command = self.keymap.command(TEXT, key_name(event))
            if command and command.id in ("quit", "suspend", "repaint") and len(key_name(event)) > 1:
                getattr(self, f"do_{command.id}")()
            elif isinstance(self.screen, KeyedScreen):
                if not self.screen.is_mounted:  # typed ahead of the first paint
                    await AwaitMount(self.screen, [self.screen])
                await self.screen.take(event)
                self._show_waiting_screen()
            return
        await super().on_event(event)

    def waker(self, callback: Callable[[], None]) -> Callable[[], None]:
        """A function for any thread that has the callback run here, once however often it was asked."""
        is_due = threading.Event()

        def run() -> None:
            is_due.clear()
            callback()

        def wake() -> None:
            if not is_due.is_set():
                is_due.set()
                self._from_thread(run)

        return wake

    def _from_thread(self, callback: Callable[[], object]) -> None:
        with suppress(RuntimeError):  # the app has ended
            self.call_later(callback)

    def ask(
        self, work: Callable[[], T], done: Callable[[T], object], failed: Callable[[OartuiError], object] | None = None
    ) -> None:
        """Do the work in a thread of our own: Textual's workers would keep a stuck one from quitting."""

        def run() -> None:
            try:
                self._from_thread(partial(done, work()))
            except OartuiError as error:
                self._from_thread(partial(failed or (lambda error: self.tell(str(error), "error")), error))
            except Exception as error:
                self._from_thread(partial(_reraise, error))

        threading.Thread(target=run, daemon=True).start()

    def change(
        self, work: Callable[[], T], done: Callable[[T], object], failed: Callable[[OartuiError], object]
    ) -> None:
        """Like `ask`, for work whose outcome the user must hear about, even after quitting."""

        def then(callback: Callable[..., object], outcome: object) -> None:
            self.changes_under_way -= 1
            callback(outcome)

        self.changes_under_way += 1
        self.ask(work, partial(then, done), partial(then, failed))

    def may_change(self) -> bool:
        try:
            if self.session:
                self.session.cluster.check_writable()
        except OartuiError as error:
            self.tell(str(error), "warning")
            return False
        return True

    def tell(self, message: str, severity: SeverityLevel = "information", seconds: float | None = None) -> None:
        self.clear_notifications()
        usual = {"information": 3, "warning": 5, "error": 15}[severity]
        self.notify(many_lines(message), severity=severity, timeout=seconds or usual, markup=False)

    def show_when_free(self, screen: Screen[None]) -> None:
        """Not while the user types or answers a question."""
        self._waiting_screens.append(screen)
        self._show_waiting_screen()

    def _show_waiting_screen(self) -> None:
        if self._waiting_screens and isinstance(self.screen, JobsScreen) and not self.screen.is_filtering:
            self.push_screen(self._waiting_screens.pop(0))

    def remember(self, **choices: object) -> None:
        self._unsaved = {**self._unsaved, **choices}
        self.ask(self.save_preferences, lambda _: None)

    def save_preferences(self) -> None:
        with self._saving:
            if self._unsaved:
                self._preferences.save(**self._unsaved)

    def hand_over(
        self, cluster: Cluster, argv: Sequence[str], cwd: str | None = None, changes: bool = False, pause: bool = False
    ) -> None:
        """Give the terminal to another program until it ends."""
        try:
            # An exception that left this block would leave the screen suspended for good.
            with self.suspend():
                problem = run_on_terminal(cluster.transport, argv, cwd, changes, pause)
        except SuspendNotSupported:
            problem = "This terminal cannot be handed over."
        self.refresh(layout=True)
        if problem:
            self.tell(problem, "error")

    def do_quit(self) -> None:
        self.exit()

    def do_suspend(self) -> None:
        self.action_suspend_process()

    def do_repaint(self) -> None:
        if isinstance(self._driver, Driver):
            self._driver.frames.forget()
        self.refresh()

    def do_theme(self) -> None:
        if self.no_color:
            self.tell("NO_COLOR is set, so the terminal's own colours are used.", "warning")
        else:
            self.theme = "light" if self.theme == "dark" else "dark"
            self.remember(theme=self.theme)

    async def do_help(self) -> None:
        from oartui.ui.screens.text import TextScreen
        from oartui.ui.texts import help_lines

        await self.push_screen(TextScreen("Help", partial(help_lines, self.keymap)))

    async def do_palette(self) -> None:
        from oartui.ui.screens.dialogs import Choice, Chooser

        screen = self.screen
        if isinstance(screen, KeyedScreen):
            choices = [
                Choice(
                    command.help, partial(screen.carry_out, command), " ".join(self.keymap.all_shown(command.id)[:1])
                )
                for command in COMMANDS
                if screen.KIND in command.screens
                and (command.group != "Move" or command.id in ("jobs", "nodes"))
                and command.id not in ("palette", "back", "quit")
                and not (command.changes and self.is_read_only)
            ]
            others = (name for name in self.settings.clusters if name != self.settings.cluster)
            choices += [Choice(f"Switch to the cluster {name}", partial(self._switch_to, name)) for name in others]
            await self.push_screen(Chooser("Type to find an action", choices, search=True))

    def _switch_to(self, cluster: str) -> None:
        """Another app takes this one's place, so that nothing of this cluster can show under, or act on, the next."""
        if self.changes_under_way:
            self.tell("A request has not been answered yet. Switch once it has.", "warning")
        else:
            self.options = Options(read_only=self.options.read_only, interval=self.options.interval)
            self.next_cluster = cluster
            self.exit()

    def _handle_exception(self, error: Exception) -> None:
        self.crash = self.crash or error
        super()._handle_exception(error)

    def _fatal_error(self) -> None:
        """Textual would print local variables, which may hold the user's environment."""
        self._close_messages_no_wait()


def _reraise(error: Exception) -> None:
    raise error
