"""The titles and rows of the job table, as text."""

from collections import Counter
from collections.abc import Collection
from datetime import datetime
from itertools import groupby

from oartui.model.job import FAILURES, WAITING, Job, State
from oartui.model.key import JobKey
from oartui.query.arrangement import Arrangement
from oartui.query.pipelines import Pipeline, first_job, name_of, state_of
from oartui.query.rows import Array, Row, jobs_of
from oartui.ui.jobs.array_row import progress_bar, task_counts
from oartui.ui.jobs.columns import COLUMNS, CellContext, time_used
from oartui.ui.jobs.layout import GAP, GUTTER
from oartui.ui.kit.spans import Line, Painted, Span, cut, fit, span
from oartui.ui.kit.states import STATE_LOOKS

_DEEPEST = 3
_NAMING_COLUMNS = ("id", "cluster", "name", "user")


def heads(arrangement: Arrangement, cell_context: CellContext) -> Painted:
    sort = arrangement.choices.sort
    text = " " * GUTTER
    for name, width in cell_context.widths.items():
        column = COLUMNS[name]
        title = column.title.rjust(width) if column.right else column.title
        if name == sort.key:
            title += "↓" if sort.descending else "↑"
        text += title.ljust(width + GAP)
    return [(text.rstrip(), "muted")], ""


def gutter(row: Row, marks: Collection[JobKey]) -> Span:
    marked = sum(job.key in marks for job in jobs_of(row)) if marks else 0
    if not marked:
        return (f" {_fold_sign(row)} ", "muted")
    mark = "*" if marked == len(jobs_of(row)) else "+"
    return (f"{mark}{_fold_sign(row)} ", "key")


def _fold_sign(row: Row) -> str:
    if isinstance(row, Array):
        return "▾" if row.unfolded else "▸"
    return "│" if row.array_id else " "


def cells(row: Row, arrangement: Arrangement, cell_context: CellContext) -> list[Span]:
    if isinstance(row, Pipeline):
        return _group_cells(row, [span(row.title, "strong")], _pipeline_summary(row, cell_context), cell_context)
    place = arrangement.places.get(first_job(row).key) if isinstance(row, Array) or not row.array_id else None
    branch: list[Span] = [(" " * min(place.depth, _DEEPEST) + "└ ", "faint")] if place else []
    if isinstance(row, Array):
        shown = row.counts.total()
        total = arrangement.overview.array_sizes[row.key]
        size = f" ×{total}" if shown == total else f" ×{shown}/{total}"
        name = cut([*branch, span(row.lead.title or "array", "strong")], cell_context.widths.get("name", 0) - len(size))
        return _group_cells(row, [*name, (size, "muted")], _summary(row, cell_context), cell_context)
    return _job_cells(row, branch, cell_context)


def in_one_ink(line: Line, ink: str = "") -> Line:
    return [("".join(text for text, _ in line), ink)]


def _job_cells(job: Job, branch: list[Span], cell_context: CellContext) -> list[Span]:
    line: list[Span] = []
    for name, width in cell_context.widths.items():
        cell = COLUMNS[name].cell(job, cell_context)
        line += (*fit([*branch, *cell] if name == "name" else cell, width, COLUMNS[name].right), (" " * GAP, ""))
    return line


def _pipeline_summary(pipeline: Pipeline, cell_context: CellContext) -> list[Span]:
    width = cell_context.widths.get("state", 10)
    if len(pipeline.steps) <= width // 2:
        looks = (STATE_LOOKS[state_of(step)] for step in pipeline.steps)
        bar = fit([(f"{symbol} ", ink) for symbol, ink in looks], width)
    else:
        bar = progress_bar(pipeline.counts, width)
    ink = "bad" if pipeline.lead.state in FAILURES or pipeline.lead.state is State.BLOCKED else ""
    standing = span(_where_it_is(pipeline, cell_context.now), ink)
    if ink and (new_id := cell_context.picture.new_id(pipeline.lead)):
        standing = span(f"{name_of(pipeline.lead)} was run again as {new_id}")
    return [*bar, (" " * (GAP + 1), ""), *_flag_counts(pipeline, cell_context), standing]


def _where_it_is(pipeline: Pipeline, now: datetime) -> str:
    lead = pipeline.lead
    if lead.state is State.COMPLETED:
        return f"all {len(pipeline.steps):,} steps done"
    if lead.state in FAILURES:
        waiting = (step for step in pipeline.steps[:200] if state_of(step) in WAITING)
        behind = next((step for step in waiting if {lead.id, lead.array_id} & set(first_job(step).depends_on)), None)
        if behind is None:
            return f"{name_of(lead)} failed"
        # A job that waits for any ending, as all do on OAR, is free to start.
        fate = "will run anyway" if _is_released(first_job(behind)) else "waits for it"
        return f"{name_of(lead)} failed; {name_of(behind)} {fate}"
    is_timed = lead.state is State.RUNNING and lead.started
    standing = f"at {time_used(lead, now).strip()}" if is_timed else f"is {lead.state}"
    return f"{name_of(lead)} {standing}; {pipeline.counts[State.COMPLETED]:,} of {pipeline.counts.total():,} done"


def _is_released(job: Job) -> bool:
    return job.state is State.PENDING and job.expected_start is not None


def _group_cells(group: Array, name: list[Span], summary: list[Span], cell_context: CellContext) -> list[Span]:
    naming = {
        "id": [span(group.id)],
        "cluster": [span(group.lead.cluster)],
        "name": name,
        "user": [span(group.lead.user or "")],
    }
    line: list[Span] = []
    for is_naming, adjacent in groupby(cell_context.widths.items(), lambda column: column[0] in _NAMING_COLUMNS):
        columns = list(adjacent)
        if is_naming:
            line += (piece for name_, width in columns for piece in fit(cut(naming[name_], width), width + GAP))
        else:
            line += fit(summary, sum(width + GAP for _, width in columns) - 1)
            line.append((" ", ""))
            summary = []
    return line


def _summary(array: Array, cell_context: CellContext) -> list[Span]:
    bar = progress_bar(array.counts, cell_context.widths.get("state", 10))
    requested = cell_context.picture.snapshots[array.lead.cluster].requested
    asked = {requested[task.id].value for task in array.tasks if task.id in requested} if requested else ()
    note: list[Span] = [(f"{' and '.join(sorted(asked))} requested… ", "accent")] if asked else []
    return [*bar, (" " * (GAP + 1), ""), *note, *_flag_counts(array, cell_context), *task_counts(array.counts)]


def _flag_counts(array: Array, cell_context: CellContext) -> list[Span]:
    snapshot = cell_context.picture.snapshots[array.lead.cluster]
    ids = {key.id for key in snapshot.may_be_flagged()}
    flagged = (task for task in array.tasks if task.id in ids) if ids else ()
    counts = Counter(flag for task in flagged for flag in snapshot.flags(task))
    return [(f"⚠ {', '.join(f'{count} {flag}' for flag, count in counts.items())} · ", "warn")] if counts else []
