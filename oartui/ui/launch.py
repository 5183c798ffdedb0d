"""Starting and ending the monitor's process."""

import gc
import os
import sys
from argparse import Namespace
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING

from oartui import __version__
from oartui.cluster.connect import chosen_scheduler, settings_for
from oartui.model.errors import InputError, OartuiError
from oartui.model.text import many_lines, one_line
from oartui.settings.values import Settings
from oartui.ui.actions import Keymap
from oartui.ui.lifetime import end_now, end_with_terminal, quit_on_signals
from oartui.ui.session import Opening, Options

if TYPE_CHECKING:
    from oartui.ui.app import MonitorApp


def run_monitor(arguments: Namespace, settings: Settings) -> int:
    gc.disable()  # start-up makes many objects and frees none
    _check_settings(settings, arguments.scheduler)
    if not (os.isatty(0) and os.isatty(1) and os.isatty(2)) or os.environ.get("TERM") == "dumb":
        raise InputError("The monitor needs a terminal that can move its cursor. `oartui list` prints the jobs.")
    options = Options(
        arguments.scheduler,
        arguments.demo,
        arguments.user,
        arguments.all,
        arguments.interval,
        arguments.read_only,
        arguments.ssh,
    )
    sys.setswitchinterval(0.5)  # importing gives way at every file, so the first listing goes ahead of it
    opening = Opening(settings, options)
    clean_ups = [opening.close]

    def clean_up() -> None:
        for step in clean_ups:
            step()

    try:
        end_with_terminal(clean_up)
        quit_on_signals(partial(end_now, clean_up), clean_up)
        from oartui.ui.preview import Preview

        preview = Preview(opening, settings)
        clean_ups.insert(0, preview.close)
        from oartui.ui.app import MonitorApp

        sys.setswitchinterval(0.001)  # so that keys get their turn while a thread parses
        preview.stop()
        app = MonitorApp(settings, options, opening)
        app.take_over = preview.hand_over
        gc.freeze()
        gc.set_threshold(50_000, 50, 100)  # a full collection over 50,000 jobs stalls a key
        gc.enable()
        while True:
            clean_ups[:] = [preview.close, app.close_session, app.save_preferences]
            quit_on_signals(partial(_quit, app), clean_up)
            app.run(mouse=app.settings.mouse)
            if app.next_cluster is None or app.crash:
                break
            clean_up()
            quit_on_signals(partial(end_now, clean_up), clean_up)
            try:
                next_settings = settings_for(arguments.config, app.next_cluster, app.options.ssh)
                _check_settings(next_settings, app.options.scheduler)
                opening, problem = Opening(next_settings, app.options), None
                settings, options = next_settings, app.options
            except OartuiError as error:
                opening, problem = Opening(settings, options), f"Could not switch: {error}"
            app = MonitorApp(settings, options, opening, app.drafts)
            app.greeting = problem
    except BaseException:
        clean_up()
        raise
    _say_last_words(app)
    end_now(clean_up, app.return_code or 0)


def _quit(app: "MonitorApp", status: int) -> None:
    app.waker(partial(app.exit, return_code=status))()


def _say_last_words(app: "MonitorApp") -> None:
    unanswered = "A request had not been answered yet. Check it with `oartui list`."
    if app.unreported:
        unanswered = f"{app.unreported} The first row that was not sent may have been."
    for words in (app.last_words, app.crash and _crash_report(app.crash), app.changes_under_way and unanswered):
        if isinstance(words, str):
            print(f"oartui: {many_lines(words)}", file=sys.stderr, flush=True)


def _check_settings(settings: Settings, scheduler: str | None) -> None:
    chosen_scheduler(settings, scheduler)
    Keymap(settings)
    if settings.columns:
        from oartui.ui.columns import check_columns

        check_columns(settings)


def _crash_report(error: BaseException) -> str:
    import tempfile
    import traceback

    trace = "".join(traceback.format_exception(error))
    summary = f"Stopped by a fault of its own ({one_line(repr(error))[:200]}). Your jobs go on."
    with (
        suppress(OSError),
        tempfile.NamedTemporaryFile("w", prefix="oartui-crash-", suffix=".txt", delete=False) as file,
    ):
        file.write(f"oartui {__version__}, Python {sys.version}\n{trace}".encode("ascii", "backslashreplace").decode())
        return f"{summary}\nPlease report it, with {file.name}"
    return f"{summary}\n{trace}"
