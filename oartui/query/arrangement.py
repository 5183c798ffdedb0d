"""Filtering, sorting and folding jobs for the table. The code is pure, so that it can run in a thread."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime

from rich.cells import cell_len

from oartui.model.flag import Flag
from oartui.model.job import Job, State, count_states
from oartui.model.key import JobKey
from oartui.model.wording import short_time
from oartui.query.filter import narrows, parse_filter, with_flags
from oartui.query.job_set import JobSet
from oartui.query.pipelines import Folded, Pipeline, Place, fold_pipelines, unfold_pipelines
from oartui.query.rows import Row, Sort, fold, sort_jobs
from oartui.query.totals import totals_of


@dataclass(frozen=True, slots=True)
class Choices:
    filter: str = ""
    sort: Sort = field(default_factory=Sort)
    unfolded: frozenset[JobKey] = frozenset()
    adds_up: bool = False
    flagged: Mapping[JobKey, Sequence[Flag]] = field(default_factory=dict)
    """The jobs' flags. This is filled only while the filter asks for flags."""


@dataclass(frozen=True, slots=True)
class Overview:
    """Counts and widths over all the jobs, whatever the filter and the sort."""

    counts: Counter[State] = field(default_factory=Counter)
    array_sizes: Counter[tuple[str, str]] = field(default_factory=Counter)
    content_widths: Mapping[str, int] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Arrangement:
    jobs: JobSet = field(default_factory=JobSet)
    choices: Choices = field(default_factory=Choices)
    overview: Overview = field(default_factory=Overview)
    ordered: list[Job] = field(default_factory=list)
    shown: list[Job] = field(default_factory=list)
    """The jobs of `ordered` that pass the filter."""
    rows: list[Row] = field(default_factory=list)
    places: Mapping[JobKey, Place] = field(default_factory=dict)
    totals: str = ""
    tops: list[Row] = field(default_factory=list)


def arrange(jobs: JobSet, choices: Choices, now: datetime, earlier: Arrangement | None = None) -> Arrangement:
    """Sort, filter and fold the jobs, reusing the parts of `earlier` that the new choices do not affect."""
    same = earlier if earlier and earlier.jobs is jobs else None
    if same and _differ_in_open_pipelines(same, choices):
        return replace(same, choices=choices, rows=unfold_pipelines(same.tops, choices.unfolded))
    ordered = (
        same.ordered if same and same.choices.sort == choices.sort else sort_jobs(jobs.values(), choices.sort, now)
    )
    words = with_flags(lambda job: choices.flagged.get(job.key, ()))
    candidates = (
        same.shown if same and ordered is same.ordered and narrows(choices.filter, same.choices.filter) else ordered
    )
    shown = list(filter(parse_filter(choices.filter, words), candidates)) if choices.filter.strip() else ordered
    folded = fold_pipelines(fold(shown, choices.unfolded, by_number=choices.sort.key == "state"), choices.unfolded)
    return Arrangement(
        jobs=jobs,
        choices=choices,
        overview=same.overview if same else _overview(jobs, now, folded),
        ordered=ordered,
        shown=shown,
        rows=folded.rows,
        places=folded.places,
        totals=totals_of(shown, now) if choices.adds_up else "",
        tops=folded.tops,
    )


def _differ_in_open_pipelines(earlier: Arrangement, choices: Choices) -> bool:
    toggled = earlier.choices.unfolded ^ choices.unfolded
    if not toggled or replace(earlier.choices, unfolded=choices.unfolded) != choices:
        return False
    return toggled <= {row.key for row in earlier.tops if isinstance(row, Pipeline)}


def _overview(jobs: JobSet, now: datetime, folded: Folded) -> Overview:
    counts = count_states(job for job in jobs.values() if job.detailed or not job.finished)
    widths = _content_widths(jobs, counts, now)
    if folded.places:
        titles = (row.title for row in folded.rows if isinstance(row, Pipeline))
        widths["name"] = max(widths["name"] + 6, _widest(titles) + 4)
    return Overview(counts, _array_sizes(jobs.values()), widths)


def _array_sizes(jobs: Iterable[Job]) -> Counter[tuple[str, str]]:
    sizes: Counter[tuple[str, str]] = Counter()
    for job in jobs:
        if job.array_id:
            sizes[job.cluster, job.array_id] += job.task_count
    return sizes


def _widest(texts: Iterable[str | None]) -> int:
    return max((cell_len(text[:100]) for text in set(texts) if text), default=0)


def _time_width(moments: Iterable[datetime | None], now: datetime) -> int:
    known = [moment for moment in moments if moment]
    return max(len(short_time(moment, now)) for moment in (min(known), max(known))) if known else 0


def _content_widths(jobs: JobSet, counts: Counter[State], now: datetime) -> dict[str, int]:
    """The widest value of each column over all jobs, so that the columns stay put while a filter is typed."""
    everything = jobs.values()
    queues = {job.queue for job in everything}
    names = {(job.title, bool(job.array_id)) for job in everything}
    return {
        "id": max((len(job.id) for job in everything if job.task_count == 1), default=2),
        "name": max(_widest(named[0] for named in names), _widest(n for n, array in names if array) + 6, 10),
        "user": max(_widest(job.user for job in everything), 5),
        "state": max(len(state.value) + 2 for state in (*counts, State.COMPLETED)),
        "gpus": 4 if any(job.total_gpus for job in everything) else 0,
        "queue": _widest(queues),
        "queues": len(queues),
        "project": _widest(job.project for job in everything),
        "submitted": max(_time_width((job.submitted for job in everything), now), 9),
        "start": max(_time_width((job.started or job.expected_start for job in everything), now) + 1, 10),
    }
