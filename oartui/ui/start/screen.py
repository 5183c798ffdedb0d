"""The screen that shows until a cluster is open, and that offers other ways to connect if none is found."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import ClassVar

from textual.app import ComposeResult

from oartui.model.errors import InputError, OartuiError
from oartui.settings.values import THIS_MACHINE
from oartui.ui.kit.canvas import Drawing, plain
from oartui.ui.kit.commands import TEXT
from oartui.ui.kit.dialogs import Choice, Chooser, Prompt
from oartui.ui.kit.keymap import bindings_for
from oartui.ui.kit.screen import KeyedScreen
from oartui.ui.kit.spans import paragraph

Way = Callable[[], None]


class StartScreen(KeyedScreen):
    BINDINGS: ClassVar = [*bindings_for(TEXT)]

    def compose(self) -> ComposeResult:
        yield Drawing(
            lambda width, height: plain([[], *paragraph("Looking for the scheduler…", width, "muted", 2)]), "text"
        )

    def leave(self) -> None:
        self.context.quit()

    def offer_alternatives(self, problem: OartuiError) -> None:
        context = self.context
        options = context.options
        give_up = partial(self._give_up, problem)
        demo = replace(options, demo=True, ssh=None)
        here = replace(options, scheduler=THIS_MACHINE, ssh=None)
        choices: list[Choice[Way]] = [
            Choice("r", "Look again", partial(context.restart, options, context.settings.cluster or "")),
            Choice("d", "Try the demo", partial(context.restart, demo), "example jobs, removed on exit"),
            Choice("m", "Run jobs on this machine", partial(context.restart, here)),
            Choice("s", "Reach a cluster over SSH", partial(self._ask_host, problem)),
            *(
                Choice("", f"The cluster {name}", partial(context.switch_to, name))
                for name in context.settings.clusters
            ),
            Choice("q", "Quit", give_up, "to load the scheduler's module first"),
        ]
        self.app.push_screen(Chooser(str(problem).strip(), choices), lambda way: (way or give_up)())

    def _ask_host(self, problem: OartuiError) -> None:
        def connect(host: str) -> None:
            self.context.restart(replace(self.context.options, ssh=host))

        self.offer_alternatives(problem)  # cancelling the prompt returns to this menu
        self.context.show(Prompt("Which host? Give it as you would to ssh.", "", _host_name), connect)

    def _give_up(self, problem: OartuiError) -> None:
        self.context.last_words = str(problem).strip()
        self.context.quit(problem.exit_status)


def _host_name(text: str) -> str:
    if not text.strip():
        raise InputError("Give a host, as you would to ssh.")
    return text.strip()
