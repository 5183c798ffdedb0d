"""An array in one line: a progress bar, and its tasks counted."""

from collections import Counter

from oartui.model.job import ENDINGS, FAILURES, STARTED, State
from oartui.ui.kit.spans import Span
from oartui.ui.kit.states import STATE_LOOKS, tallies

_PARTS = (
    ("█", "good", {State.COMPLETED}),
    ("▇", "bad", FAILURES),
    ("▒", "muted", (ENDINGS - FAILURES - {State.COMPLETED}) | {State.UNKNOWN}),
    ("▓", "accent", STARTED),
    ("░", "faint", {State.PENDING, State.HELD, State.BLOCKED}),
)
_ORDER = ("done", "failed", "cancelled", "running")


def progress_bar(counts: Counter[State], width: int) -> list[Span]:
    """Draw an array's bar. Each kind of task gets at least one cell, so that one failure in a thousand shows."""
    amounts = [sum(counts[state] for state in states) for _, _, states in _PARTS]
    total = sum(amounts) or 1
    cells = [max(round(amount * width / total), 1) if amount else 0 for amount in amounts]
    cells[cells.index(max(cells))] += width - sum(cells)
    return [(symbol * count, ink) for (symbol, ink, _), count in zip(_PARTS, cells, strict=True) if count > 0]


def task_counts(counts: Counter[State]) -> list[Span]:
    ordered = sorted(tallies(counts), key=lambda tally: (*_ORDER, tally[1]).index(tally[1]))
    return [
        (f"{count} {word}{', ' if number < len(ordered) else ''}", "bad" if STATE_LOOKS[state][1] == "bad" else "")
        for number, (count, word, state) in enumerate(ordered, 1)
    ]
