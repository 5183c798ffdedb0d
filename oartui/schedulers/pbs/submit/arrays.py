"""Asking for an array, and telling each task its number."""

import re
from dataclasses import dataclass

from oartui.model.errors import InputError
from oartui.model.spec import Request
from oartui.model.text import excerpt
from oartui.schedulers.pbs.flavour import MOAB, PBS_PRO, Flavour
from oartui.schedulers.pbs.submit.options import Options

_SPAN = re.compile(r"([0-9]{1,9})(?:-([0-9]{1,9})(?::([1-9][0-9]{0,8}))?)?")
_MOST_TASKS = 1_000_000


@dataclass(frozen=True, slots=True)
class Tasks:
    indexes: tuple[int, ...] = ()
    """As in the ids. Empty for a plain job."""
    number: str | None = None
    """In sh, the value of `$OARTUI_TASK`."""
    renumbered: tuple[int, ...] = ()
    """The task numbers, where they could not be the indexes."""


def arrange(flavour: Flavour, request: Request, options: Options, notes: list[str]) -> Tasks:
    flag = flavour.array_flag
    written, percent, limit = (options.values.get(flag) or "").partition("%")
    numbers = request.only_tasks or (_indexes(f"1-{request.array}", "array") if request.array else ())
    if not numbers and not written:
        return Tasks()
    tasks = Tasks(numbers or _indexes(re.sub(r"^[^\[]*\[|\]$", "", written), "script"), flavour.task_number)
    if flavour is PBS_PRO and len(tasks.indexes) == 1:
        options.values.pop(flag, None)
        notes.append("PBS Pro has no array of one task, so this is a plain job.")
        return Tasks(number=str(tasks.indexes[0]))
    if numbers:
        spans = _spans(numbers)
        if flavour is PBS_PRO and "," in spans:
            spans, tasks = _as_one_span(numbers, tasks, notes)
        options.values[flag] = (f"[{spans}]" if flavour is MOAB else spans) + percent + limit
    if flavour is MOAB and "-V" not in options.values:
        options.add("-V", None)
        notes.append("-V is added, which Moab needs to tell each task its number. It passes on your environment.")
    return tasks


def _as_one_span(numbers: tuple[int, ...], tasks: Tasks, notes: list[str]) -> tuple[str, Tasks]:
    step = numbers[1] - numbers[0]
    if numbers == tuple(range(numbers[0], numbers[-1] + 1, step)):
        return f"{numbers[0]}-{numbers[-1]}:{step}", tasks
    notes.append("PBS Pro takes only evenly spaced tasks, so their ids count from 1. $OARTUI_TASK has their numbers.")
    number = f"$(echo {','.join(map(str, numbers))} | cut -d, -f{tasks.number})"
    return f"1-{len(numbers)}", Tasks(tuple(range(1, len(numbers) + 1)), number, numbers)


def _indexes(text: str, field: str) -> tuple[int, ...]:
    matches = [_SPAN.fullmatch(part) for part in text.split(",")]
    spans = [range(int(m[1]), int(m[2] or m[1]) + 1, int(m[3] or 1)) for m in matches if m]
    if len(spans) < len(matches) or not all(spans):
        raise InputError(f"Cannot read the array's tasks {excerpt(text)}: write a range such as 1-10.", field)
    if sum(map(len, spans)) > _MOST_TASKS:
        raise InputError(f"An array can have at most {_MOST_TASKS:,} tasks.", field)
    return tuple(sorted({index for span in spans for index in span}))


def _spans(numbers: tuple[int, ...]) -> str:
    members = set(numbers)
    firsts, lasts = ([n for n in numbers if n + step not in members] for step in (-1, 1))
    return ",".join(f"{a}-{b}" if a < b else str(a) for a, b in zip(firsts, lasts, strict=True))
