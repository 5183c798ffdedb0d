"""The titles and rows of the job table, as text."""

from collections import Counter
from collections.abc import Collection
from itertools import groupby

from oartui.model.job import Job
from oartui.model.key import JobKey
from oartui.query.arrangement import Arrangement
from oartui.query.rows import Array, Row, jobs_of
from oartui.ui.jobs.array_row import progress_bar, task_counts
from oartui.ui.jobs.columns import COLUMNS, Scene
from oartui.ui.jobs.layout import GAP, GUTTER
from oartui.ui.kit.spans import Line, Painted, Span, cut, fit, span

_NAMING_COLUMNS = ("id", "name", "user")


def heads(arrangement: Arrangement, scene: Scene) -> Painted:
    sort = arrangement.choices.sort
    text = " " * GUTTER
    for name, width in scene.widths.items():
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


def cells(row: Row, arrangement: Arrangement, scene: Scene) -> list[Span]:
    if isinstance(row, Array):
        return _array_cells(row, arrangement.overview.array_sizes[row.key], scene)
    return _job_cells(row, scene)


def in_one_ink(line: Line, ink: str = "") -> Line:
    return [(text, ink) for text, _ in line]


def _job_cells(job: Job, scene: Scene) -> list[Span]:
    return [
        piece
        for name, width in scene.widths.items()
        for piece in (*fit(COLUMNS[name].cell(job, scene), width, COLUMNS[name].right), (" " * GAP, ""))
    ]


def _array_cells(array: Array, total: int, scene: Scene) -> list[Span]:
    shown = array.counts.total()
    size = f" ×{total}" if shown == total else f" ×{shown}/{total}"
    name = cut([span(array.lead.name or "array", "strong")], scene.widths.get("name", 0) - len(size))
    naming = {"id": [span(array.id)], "name": [*name, (size, "muted")], "user": [span(array.lead.user or "")]}
    line: list[Span] = []
    summary = _summary(array, scene)
    for is_naming, group in groupby(scene.widths.items(), lambda column: column[0] in _NAMING_COLUMNS):
        columns = list(group)
        if is_naming:
            line += (piece for name_, width in columns for piece in fit(naming[name_], width + GAP))
        else:
            line += fit(summary, sum(width + GAP for _, width in columns) - 1)
            line.append((" ", ""))
            summary = []
    return line


def _summary(array: Array, scene: Scene) -> list[Span]:
    bar = progress_bar(array.counts, scene.widths.get("state", 10))
    requested = scene.picture.snapshots[array.lead.cluster].requested
    asked = {requested[task.id].value for task in array.tasks if task.id in requested} if requested else ()
    note: list[Span] = [(f"{' and '.join(sorted(asked))} requested… ", "accent")] if asked else []
    return [*bar, (" " * (GAP + 1), ""), *note, *_flag_counts(array, scene), *task_counts(array.counts)]


def _flag_counts(array: Array, scene: Scene) -> list[Span]:
    snapshot = scene.picture.snapshots[array.lead.cluster]
    ids = {key.id for key in snapshot.may_be_flagged()}
    flagged = (task for task in array.tasks if task.id in ids) if ids else ()
    counts = Counter(flag for task in flagged for flag in snapshot.flags(task))
    return [(f"⚠ {', '.join(f'{count} {flag}' for flag, count in counts.items())} · ", "warn")] if counts else []
