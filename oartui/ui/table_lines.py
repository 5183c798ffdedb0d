"""The titles and rows of the job table, as text."""

from collections.abc import Collection
from itertools import groupby

from oartui.model.job import Job
from oartui.query.arrangement import Arrangement
from oartui.query.rows import Array, Row, jobs_of
from oartui.ui.array_row import progress_bar, task_counts
from oartui.ui.columns import COLUMNS, GAP, GUTTER, Context
from oartui.ui.spans import Line, Painted, Span, cut, fit, span

_NAMING_COLUMNS = ("id", "name", "user")


def heads(arrangement: Arrangement, context: Context) -> Painted:
    sort = arrangement.choices.sort
    text = " " * GUTTER
    for name, width in context.widths.items():
        column = COLUMNS[name]
        arrow = "" if name != sort.key else "↓" if sort.descending else "↑"
        text += (column.title.rjust(width) if column.right else column.title) + arrow
        text += " " * (width + GAP - max(len(column.title), width * column.right) - len(arrow))
    return [(text.rstrip(), "muted")], ""


def gutter(row: Row, marks: Collection[str] = ()) -> Span:
    marked = sum(job.id in marks for job in jobs_of(row)) if marks else 0
    mark = " " if not marked else "*" if marked == len(jobs_of(row)) else "+"
    fold = ("▾" if row.unfolded else "▸") if isinstance(row, Array) else "│" if row.array_id else " "
    return (f"{mark}{fold} ", "key" if marked else "muted")


def cells(row: Row, arrangement: Arrangement, context: Context) -> list[Span]:
    if isinstance(row, Array):
        return _array_cells(row, arrangement.overview.array_sizes[row.id], context)
    return _job_cells(row, context)


def in_one_ink(line: Line, ink: str = "") -> Line:
    return [(text, ink) for text, _ in line]


def _job_cells(job: Job, context: Context) -> list[Span]:
    return [
        piece
        for name, width in context.widths.items()
        for piece in (*fit(COLUMNS[name].cell(job, context), width, COLUMNS[name].right), (" " * GAP, ""))
    ]


def _array_cells(array: Array, total: int, context: Context) -> list[Span]:
    shown = array.counts.total()
    size = f" ×{total}" if shown == total else f" ×{shown}/{total}"
    name = cut([span(array.lead.name or "array", "strong")], context.widths.get("name", 0) - len(size))
    naming = {"id": [span(array.id)], "name": [*name, (size, "muted")], "user": [span(array.lead.user or "")]}
    line: list[Span] = []
    summary = _summary(array, context)
    for is_naming, group in groupby(context.widths.items(), lambda column: column[0] in _NAMING_COLUMNS):
        columns = list(group)
        if is_naming:
            line += (piece for name_, width in columns for piece in fit(naming[name_], width + GAP))
        else:
            line += fit(summary, sum(width + GAP for _, width in columns) - 1)
            line.append((" ", ""))
            summary = []
    return line


def _summary(array: Array, context: Context) -> list[Span]:
    bar, requested = progress_bar(array.counts, context.widths.get("state", 10)), context.requested
    asked = {requested[task.id].value for task in array.tasks if task.id in requested} if requested else ()
    note: list[Span] = [(f"{' and '.join(sorted(asked))} requested… ", "accent")] if asked else []
    return [*bar, (" " * (GAP + 1), ""), *note, *task_counts(array.counts)]
