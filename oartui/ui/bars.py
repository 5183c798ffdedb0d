"""The header, the banner and the footer, each fitted to the width at hand."""

from collections import Counter
from collections.abc import Sequence
from datetime import datetime

from oartui.cluster.cluster import Cluster
from oartui.model.job import State
from oartui.model.wording import long_duration, short_time
from oartui.monitor.loop import Snapshot
from oartui.ui.columns import STATE_LOOKS, tallies
from oartui.ui.spans import Line, Painted, Span, cut, paragraph, span, width_of


def header(
    cluster: Cluster,
    snapshot: Snapshot,
    counts: Counter[State] | None,
    stale: bool,
    now: datetime,
    width: int,
    what: str = "",
) -> Painted:
    whose, counts = what or snapshot.user or "everyone", counts or Counter()
    place_name = cluster.settings.cluster or cluster.transport.host
    # With several clusters at hand, which one this is must never drop out.
    whose = f"{place_name} · {whose}" if (is_named := cluster.settings.cluster or cluster.settings.ssh) else whose
    title = cluster.backend.title
    scheduler = f"{title} {snapshot.version}" if snapshot.version else title
    mode: list[Span] = [(" read-only", "warn")] if cluster.read_only else []
    in_words = [(f"  {count} {word}", STATE_LOOKS[state][1]) for count, word, state in tallies(counts)]
    in_symbols = [(f" {STATE_LOOKS[state][0]}{count}", STATE_LOOKS[state][1]) for count, _, state in tallies(counts)]
    long, short = _freshness(snapshot, stale, now)
    line: list[Span] = []
    for brand, place, tally, freshness in (
        (
            " oartui ",
            f" {scheduler} · {whose}" if is_named else f" {place_name} · {scheduler} · {whose}",
            in_words,
            long,
        ),
        (" oartui ", f" {scheduler} · {whose}", in_words, long),
        (" oartui ", f" {title} · {whose}", in_words, short),
        ("", f" {whose}", in_words, short),
        (" oartui ", f" {title} · {whose}", in_symbols, short),
        ("", f" {whose}", in_symbols, short),
        ("", "", [], short),
    ):
        left, right = [(brand, "key"), span(place), *mode], [*tally, ("  ", ""), freshness, (" ", "")]
        gap = width - width_of(left) - width_of(right)
        line = [*left, (" " * gap, ""), *right]
        if gap >= 0:
            break
    return line, "bar"


def _freshness(snapshot: Snapshot, stale: bool, now: datetime) -> tuple[Span, Span]:
    if stale:
        return ((" stale " if snapshot.updated else " no answer ", "alarm"),) * 2
    if snapshot.updated is None:
        return (("asking…", "muted"),) * 2
    if snapshot.backlog:
        total = max(len(snapshot.jobs), snapshot.backlog)
        return ((f"loading {total - snapshot.backlog}/{total}", "warn"),) * 2
    if snapshot.loaded_back_to:
        return ((f"loading {snapshot.loaded_back_to.astimezone():%d %b}", "warn"),) * 2
    time = short_time(snapshot.updated, now)
    return (f"updated {time}", "muted"), (time, "muted")


def banner(snapshot: Snapshot, trouble: str | None, now: datetime, width: int) -> list[Painted]:
    """Why the rows cannot be trusted, or what is missing from them."""
    if trouble and snapshot.updated:
        age = long_duration(now - snapshot.updated, seconds=False)
        text = f"Rows are stale (from {short_time(snapshot.updated, now)}, {age} ago); retrying. {trouble}"
        return [(line, "alarm") for line in paragraph(text, width)[:3]]
    if snapshot.warnings:
        more = f"({len(snapshot.warnings)} warnings) " if len(snapshot.warnings) > 1 else ""
        return [(cut([span(f" {more}{snapshot.warnings[0]}", "warn")], width), "")]
    return [(cut([span(f" {text}", "muted")], width), "") for text in snapshot.limitations[:1]]


def footer(hints: Sequence[tuple[str, str]], width: int, kept_last: int = 0) -> Painted:
    """Keys with their words, the most wanted first. The last `kept_last` are the last to go."""

    def spans(hint: tuple[str, str]) -> Line:
        return [span(" " + hint[0], "key"), span(f" {hint[1]} ")]

    split = len(hints) - kept_last
    ending = [piece for hint in hints[split:] for piece in spans(hint)]
    line: list[Span] = []
    for hint in hints[:split]:
        if width_of([*line, *spans(hint), *ending]) <= width + 1:
            line += spans(hint)
    return line + ending, "bar"
