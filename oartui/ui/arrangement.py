"""A snapshot filtered, sorted and folded for the table. Pure, so that a large one can be built in a thread."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import datetime

from rich.cells import cell_len

from oartui.model.job import Job, State, count_states
from oartui.model.wording import short_time
from oartui.query.filter import parse_filter
from oartui.query.rows import Row, Sort, fold, row_key, sort_jobs
from oartui.query.totals import totals_of


@dataclass(frozen=True, slots=True)
class Choices:
    filter: str = ""
    sort: Sort = field(default_factory=Sort)
    unfolded: frozenset[str] = frozenset()
    adds_up: bool = False


@dataclass(frozen=True, slots=True)
class Arrangement:
    jobs: Mapping[str, Job] = field(default_factory=dict)
    choices: Choices = field(default_factory=Choices)
    shown: list[Job] = field(default_factory=list)
    """The jobs that pass the filter, in order."""
    rows: list[Row] = field(default_factory=list)
    positions: Mapping[str, int] = field(default_factory=dict)
    counts: Counter[State] = field(default_factory=Counter)
    array_sizes: Counter[str | None] = field(default_factory=Counter)
    content_widths: Mapping[str, int] = field(default_factory=dict)
    totals: str = ""


def arrange(jobs: Mapping[str, Job], choices: Choices, now: datetime) -> Arrangement:
    everything = jobs.values()
    matching = filter(parse_filter(choices.filter), everything) if choices.filter.strip() else everything
    shown = sort_jobs(matching, choices.sort, now)
    rows = fold(shown, choices.unfolded)
    counts = count_states(job for job in everything if job.detailed or not job.finished)
    return Arrangement(
        jobs,
        choices,
        shown,
        rows,
        {row_key(row): position for position, row in enumerate(rows)},
        counts,
        _array_sizes(everything),
        _content_widths(jobs, counts, now),
        totals_of(shown, now) if choices.adds_up else "",
    )


def _array_sizes(jobs: Iterable[Job]) -> Counter[str | None]:
    sizes: Counter[str | None] = Counter()
    for job in jobs:
        if job.array_id:
            sizes[job.array_id] += job.task_count
    return sizes


def _widest(texts: Iterable[str | None]) -> int:
    return max((cell_len(text[:100]) for text in set(texts) if text), default=0)


def _time_width(moments: Iterable[datetime | None], now: datetime) -> int:
    known = [moment for moment in moments if moment]
    return max(len(short_time(moment, now)) for moment in (min(known), max(known))) if known else 0


def _content_widths(jobs: Mapping[str, Job], counts: Counter[State], now: datetime) -> dict[str, int]:
    """Over all jobs, so that the columns stay put while a filter is typed."""
    everything = jobs.values()
    names = {(job.name or job.command, bool(job.array_id)) for job in everything}
    return {
        "id": max((len(job.id) for job in everything if job.task_count == 1), default=2),
        "name": max(_widest(named[0] for named in names), _widest(n for n, array in names if array) + 6, 10),
        "user": max(_widest(job.user for job in everything), 5),
        "state": max(len(state.value) + 2 for state in (*counts, State.COMPLETED)),
        "gpus": 4 if any(job.total_gpus for job in everything) else 0,
        "queue": _widest(job.queue for job in everything),
        "project": _widest(job.project for job in everything),
        "submitted": max(_time_width((job.submitted for job in everything), now), 9),
        "start": max(_time_width((job.started or job.expected_start for job in everything), now) + 1, 10),
    }
