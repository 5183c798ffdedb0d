"""Job ids and lists of task numbers."""

import re
from collections.abc import Iterable
from itertools import groupby

from oartui.model.errors import ParseError
from oartui.model.text import excerpt

_NUMBER = "[1-9][0-9]{0,9}"
ID = re.compile(rf"{_NUMBER}(?:\.{_NUMBER}(?:-{_NUMBER}:{_NUMBER})?)?")
"""A job, a task, or the waiting tasks within a range. Never a list: after a comma, qdel reads job numbers."""
_RANGE = re.compile(rf"({_NUMBER})(?:-({_NUMBER})(?::({_NUMBER}))?)?")

PLAIN = range(1)
"""A job that is no array counts as having the one task 0."""


def parse_ranges(text: str) -> tuple[range, ...]:
    """Read `3-6:1,9,10`. No text means no array."""
    ranges = []
    for part in text.split(",") if text else ():
        match = _RANGE.fullmatch(part)
        if match is None or int(match[2] or match[1]) < int(match[1]):
            raise ParseError(f"cannot read the task numbers {excerpt(text)}")
        ranges.append(range(int(match[1]), int(match[2] or match[1]) + 1, int(match[3] or 1)))
    return tuple(ranges) or (PLAIN,)


def range_text(tasks: range) -> str:
    return f"{tasks[0]}-{tasks[-1]}:{tasks.step}" if len(tasks) > 1 else str(tasks[0] or "")


def as_ranges(tasks: Iterable[int]) -> list[range]:
    runs = ([task for _, task in run] for _, run in groupby(enumerate(sorted(set(tasks))), lambda n: n[1] - n[0]))
    return [range(run[0], run[-1] + 1) for run in runs]


def ranges_text(tasks: Iterable[int]) -> str:
    return ",".join(map(range_text, as_ranges(tasks)))


def within(tasks: range, bounds: range) -> range:
    """Those of `tasks` that lie between the first and the last of `bounds`."""
    start = max(0, -((tasks.start - bounds.start) // tasks.step))
    return tasks[start : max(0, (bounds[-1] - tasks.start) // tasks.step + 1)]


def task_id(number: str, task: int) -> str:
    return f"{number}.{task}" if task else number


def rest_id(number: str, tasks: range) -> str:
    return f"{number}.{tasks[0]}-{tasks[-1]}:{tasks.step}"


def is_rest(job_id: str) -> bool:
    return "-" in job_id


def split_id(job_id: str) -> tuple[str, range]:
    """The job number and the tasks of a checked id."""
    number, _, tasks = job_id.partition(".")
    return number, parse_ranges(tasks)[0]
