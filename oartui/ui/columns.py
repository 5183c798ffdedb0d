"""The columns of the job table: what each shows, and which of them fit."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime

from oartui.diagnosis.causes import needs_logs
from oartui.diagnosis.outlook import CLOSE_SHARE, Insight, outlook
from oartui.diagnosis.waiting import reason_of
from oartui.model.action import Action
from oartui.model.job import FAILURES, STARTED, WAITING, Job, State
from oartui.model.wording import choices_hint, host_ranges, short_duration, short_time
from oartui.settings.values import Settings
from oartui.ui.spans import Span, fit, span

GUTTER = 3
GAP = 2
TIME_WIDTH = 13
_GAUGE = 6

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
    """Counts under few words, each with the state whose look it takes."""
    sums = ((sum(counts[state] for state in states), word, states[0]) for word, states in _TALLIES)
    return [tally for tally in sums if tally[0]]


@dataclass(frozen=True, slots=True)
class Context:
    now: datetime
    jobs: Mapping[str, Job]
    requested: Mapping[str, Action]
    widths: Mapping[str, int]
    insight_of: Callable[[Job], Insight]


def _state(job: Job, context: Context) -> list[Span]:
    if job.finished and not job.detailed:
        return [("  ended", "muted")]
    symbol, ink = STATE_LOOKS[job.state]
    return [(f"{symbol} {job.state}", ink)]


def _time(job: Job, context: Context) -> list[Span]:
    if "start" not in context.widths and (start := _expected(job, context.now)):
        return [(f"starts {start}" if len(start) <= 6 else start, "")]
    elapsed = job.elapsed_at(context.now)
    if elapsed is None and job.walltime is None:
        return []
    used = "-" if elapsed is None else short_duration(elapsed, seconds=job.finished)
    text = f"{used:>5} / {short_duration(job.walltime)}" if job.walltime else f"{used:>5}"
    if job.state is not State.RUNNING or elapsed is None or not job.walltime:
        return [(text, "")]
    share = elapsed / job.walltime
    ink = "warn" if share >= 1 - CLOSE_SHARE else ""
    text += "!" if ink and len(text) < TIME_WIDTH else ""
    if context.widths["time"] < TIME_WIDTH + _GAUGE:
        return [(text, ink)]
    filled = min(round(share * (_GAUGE - 1)), _GAUGE - 1)
    return [*fit([(text, ink)], TIME_WIDTH + 1), ("━" * filled, ink or "good"), ("─" * (_GAUGE - 1 - filled), "faint")]


def _expected(job: Job, now: datetime) -> str | None:
    if job.state is not State.PENDING or job.expected_start is None or job.expected_start < now:
        return None
    return f"~{short_time(job.expected_start, now)}"


def _start(job: Job, context: Context) -> list[Span]:
    text = short_time(job.started, context.now) if job.started else _expected(job, context.now)
    return [(text or "", "")]


def _where(job: Job, context: Context) -> list[Span]:
    if job.id in context.requested:
        return [(f"{context.requested[job.id].value} requested…", "accent")]
    hosts = host_ranges(job.hosts)
    if job.state is State.COMPLETED:
        return [span(hosts)]
    if job.state is State.UNKNOWN and not job.finished:
        return [span(f"in state {job.native_state}")]
    reason = reason_of(job, context.jobs)
    if needs_logs(job) and (diagnosis := context.insight_of(job).diagnosis):
        return [span(diagnosis.gist, "bad")]
    if job.state in STARTED:
        return [span(", ".join(filter(None, (reason, hosts))))]
    return [span(reason or "", "bad" if job.state in FAILURES else "muted" if job.state in WAITING else "")]


def _progress(job: Job, context: Context) -> list[Span]:
    if job.state is not State.RUNNING:
        return [] if "where" in context.widths else _where(job, context)
    insight = context.insight_of(job)
    if insight.progress is None or insight.progress.is_one_step:
        return [span((insight.last_line or "")[:200], "muted")]
    needs, is_late = insight.progress.needs, outlook(job, insight, context.now).is_worrying
    more = f", {short_duration(needs, seconds=False)} to go" if needs else ""
    return [(f"{int(insight.progress.share * 100):>3}%{more}", "warn" if is_late else "")]


def _name(job: Job, context: Context) -> list[Span]:
    name = span(job.name) if job.name else span((job.command or "")[:100], "muted")
    if job.task_count > 1:
        return [(f"{job.task_count:,} more tasks", "muted")]
    return [name] if job.array_index is None else [(f"[{job.array_index}] ", "muted"), name]


def _value(read: Callable[[Job], object]) -> Callable[[Job, Context], list[Span]]:
    return lambda job, context: [span(str(read(job) or ""))]


@dataclass(frozen=True, slots=True)
class Column:
    title: str
    cell: Callable[[Job, Context], list[Span]]
    least: int
    most: int
    right: bool = False


COLUMNS = {
    "id": Column("ID", lambda job, context: [span(job.id)], 24, 24),
    "name": Column("NAME", _name, 14, 40),
    "user": Column("USER", _value(lambda job: job.user), 8, 14),
    "state": Column("STATE", _state, 15, 15),
    "time": Column(" TIME", _time, TIME_WIDTH, TIME_WIDTH + _GAUGE),
    "cores": Column("CORES", _value(lambda job: job.total_cores), 5, 6, right=True),
    "gpus": Column("GPUS", _value(lambda job: job.total_gpus), 4, 4, right=True),
    "nodes": Column("NODES", _value(lambda job: job.node_count), 5, 5, right=True),
    "queue": Column("QUEUE", _value(lambda job: job.queue), 10, 16),
    "project": Column("PROJECT", _value(lambda job: job.project), 10, 16),
    "submitted": Column(
        "SUBMITTED",
        lambda job, context: [(short_time(job.submitted, context.now) if job.submitted else "", "")],
        12,
        12,
    ),
    "start": Column("START", _start, 13, 13),
    "progress": Column("PROGRESS", _progress, 22, 50),
    "where": Column("WHERE / WHY", _where, 22, 22),
}
_USUAL = ("id", "name", "user", "state", "time", "cores", "gpus", "queue", "submitted", "start", "where")
_PRIORITY = ("id", "state", "name", "time", "progress", "where", "user", "cores", "gpus", "queue", "start", "submitted")


def check_columns(settings: Settings) -> None:
    for name in settings.columns or ():
        if name not in COLUMNS:
            raise settings.error("columns", f"there is no column '{name}'; {choices_hint(name, COLUMNS)}")


def lay_out(
    width: int, content: Mapping[str, int], chosen: Sequence[str] | None, owners: bool, progress: bool = False
) -> dict[str, int]:
    """The width of each column that fits, in order. `content` has the widest value, 0 if there is none."""
    names = list(dict.fromkeys(chosen or (n for n in _USUAL if (owners if n == "user" else content.get(n, 1)))))
    if progress and "progress" not in names:
        names.append("progress")
    if owners and "user" not in names:
        names.insert(min(2, len(names)), "user")
    wanted = {n: max(min(content.get(n, COLUMNS[n].most), COLUMNS[n].most), len(COLUMNS[n].title) + 1) for n in names}
    room = width - GUTTER + GAP - 1
    widths: dict[str, int] = {}
    for name in sorted(names, key=lambda name: (*_PRIORITY, name).index(name)):
        least = min(wanted[name], COLUMNS[name].least)
        # On a narrow screen a shorter reason beats none, and whose job it is beats the rest of a name.
        least = min(least, max(room - GAP, 12)) if name in ("where", "progress") else least
        for other, floor in (("where", 14), ("name", 10)) if name == "user" else ():
            spare = min(max(least + GAP - room, 0), max(widths.get(other, 0) - floor, 0))
            if spare:
                widths[other] -= spare
                room += spare
        if least + GAP <= room or not widths:
            widths[name] = least
            room -= least + GAP
    wanted["where"] = width
    rest = ((name, width) for name in widths if name != "where")
    for name, limit in (
        ("progress", 30),
        ("where", 26),
        ("name", 20),
        ("time", width),
        ("where", 44),
        *rest,
        ("where", width),
    ):
        growth = min(wanted[name], limit) - widths[name] if name in widths else 0
        if growth > 0 and room > 0 and (name != "time" or growth <= room):  # the gauge fits whole or not at all
            widths[name] += min(growth, room)
            room -= min(growth, room)
    return {name: widths[name] for name in names if name in widths}
