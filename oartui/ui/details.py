"""What the detail pane says about a job or an array."""

from collections.abc import Mapping
from datetime import datetime

from oartui.diagnosis.summary import event_lines, facts, headline
from oartui.model.job import FAILURES, Job
from oartui.model.wording import counted, listed, state_counts
from oartui.query.rows import Array, Row
from oartui.ui.actions import Keymap
from oartui.ui.columns import STATE_LOOKS
from oartui.ui.spans import Line, labelled, paragraph, span

_SHARED_FACTS = ("Asked", "Command", "Folder", "After", "Submitted", "Owner", "Queue", "Project")


def title_of(row: Row) -> Line:
    if isinstance(row, Array):
        return [span(f"array {row.id} {row.lead.name or ''}".strip(), "strong")]
    return [span(f"{row.id} {row.name or ''}".strip(), "strong")]


def job_lines(
    job: Job, jobs: Mapping[str, Job], next_step: str, now: datetime, width: int, wrapped: bool
) -> list[Line]:
    ink = STATE_LOOKS[job.state][1]
    lines = paragraph(f"{headline(job, jobs, now)} {next_step}".strip(), width, "" if ink == "muted" else ink)
    events = [("" if number else "Events", line) for number, line in enumerate(event_lines(job, now))]
    return lines + labelled([*facts(job, jobs, now), *events], width, wrapped)


def array_lines(
    array: Array, jobs: Mapping[str, Job], keymap: Keymap, now: datetime, width: int, wrapped: bool
) -> list[Line]:
    hint = f"{keymap.shown('left')} folds it." if array.unfolded else f"{keymap.shown('right')} lists them."
    lines = paragraph(f"{counted(array.counts.total(), 'task')}: {state_counts(array.counts)}. {hint}", width)
    has_failures = any(array.counts[state] for state in FAILURES)
    failed = [task.id for task in array.tasks if task.state in FAILURES] if has_failures else []
    shared = [(label, value) for label, value in facts(array.lead, jobs, now) if label in _SHARED_FACTS]
    return lines + labelled([*([("Failed", listed(failed, 8))] if failed else []), *shared], width, wrapped)
