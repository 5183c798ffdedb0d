"""How each state of a job looks, and under which word it is counted."""

from collections import Counter
from collections.abc import Sequence

from oartui.model.job import FAILURES, WAITING, State

STATE_LOOKS = {
    State.RUNNING: ("●", "good"),
    State.FINISHING: ("●", "good"),
    State.SUSPENDED: ("‖", "held"),
    State.PENDING: ("○", "warn"),
    State.HELD: ("‖", "held"),
    State.BLOCKED: ("!", "bad"),
    **dict.fromkeys(FAILURES, ("✗", "bad")),
    State.CANCELLED: ("-", "muted"),
    State.COMPLETED: ("✓", "muted"),
    State.UNKNOWN: ("?", "warn"),
}
_TALLIES: tuple[tuple[str, Sequence[State]], ...] = (
    ("running", (State.RUNNING, State.FINISHING)),
    ("suspended", (State.SUSPENDED,)),
    ("pending", (State.PENDING,)),
    ("held", (State.HELD,)),
    ("blocked", (State.BLOCKED,)),
    ("failed", (State.FAILED, *(FAILURES - {State.FAILED}))),
    ("cancelled", (State.CANCELLED,)),
    ("done", (State.COMPLETED,)),
    ("unknown", (State.UNKNOWN,)),
)


def tallies(counts: Counter[State]) -> list[tuple[int, str, State]]:
    """Sum the counts under a few words. Each comes with the state whose style it takes."""
    sums = ((sum(counts[state] for state in states), word, states[0]) for word, states in _TALLIES)
    return [tally for tally in sums if tally[0]]


def brief_tallies(counts: Counter[State]) -> list[tuple[int, str, State]]:
    """Like `tallies`, but with all waiting jobs under one word, and the least important counts last."""
    waiting = sum(counts[state] for state in WAITING)
    found = {tally[1]: tally for tally in tallies(counts)}
    found |= {"waiting": (waiting, "waiting", State.PENDING)} if waiting else {}
    order = ("running", "waiting", "failed", "done", "suspended", "unknown", "cancelled")
    return [found[word] for word in order if word in found]
