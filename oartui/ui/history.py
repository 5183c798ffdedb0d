"""Choosing how far back the table goes."""

from collections.abc import Callable
from datetime import timedelta
from functools import partial
from typing import TYPE_CHECKING

from oartui.model.times import Period, parse_period
from oartui.ui.screens.dialogs import Choice, Chooser, Prompt

if TYPE_CHECKING:
    from oartui.ui.app import MonitorApp


async def choose_period(host: "MonitorApp", show: Callable[[Period], None]) -> None:
    async def ask_dates() -> None:
        today = host.now().astimezone()
        question = "From which day, and up to which? A time ago, such as 90d, will do too."
        suggestion = f"{today - timedelta(days=14):%Y-%m-%d} {today:%Y-%m-%d}"
        await host.push_screen(Prompt(question, suggestion, lambda text: show(parse_period(text, host.now()))))

    spans = (("d", "The last 24 hours", 1), ("w", "The last 7 days", 7), ("m", "The last 30 days", 30))
    choices = [Choice(label, partial(show, Period(label, timedelta(days=days))), key) for key, label, days in spans]
    await host.push_screen(
        Chooser("Show, and add up, the jobs that ended in", [*choices, Choice("Given dates…", ask_dates, "g")])
    )
