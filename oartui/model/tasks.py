"""Lists of task numbers, such as `1,4-6,10-30:5`."""

import re
from collections.abc import Iterable, Sequence

from more_itertools import consecutive_groups

_RANGE = re.compile(r"([0-9]{1,10})(?:-([0-9]{1,10})(?::([1-9][0-9]{0,9}))?)?")


def parse_ranges(text: str) -> tuple[range, ...] | None:
    """Read a list of task numbers as one range per part. None if a part cannot be read or runs backwards."""
    ranges = []
    for part in text.split(","):
        match = _RANGE.fullmatch(part)
        if match is None:
            return None
        first = int(match[1])
        last = int(match[2] or first)
        if last < first:
            return None
        ranges.append(range(first, last + 1, int(match[3] or 1)))
    return tuple(ranges)


def numbers_in(ranges: Sequence[range]) -> Sequence[int]:
    """The numbers in the ranges, ascending and each once. A single range is not expanded, however long it is."""
    if len(ranges) == 1:
        return ranges[0]
    return sorted(set().union(*ranges))


def runs_of(numbers: Iterable[int]) -> list[range]:
    """The fewest ranges without a step that hold just these numbers."""
    runs = (list(run) for run in consecutive_groups(sorted(set(numbers))))
    return [range(run[0], run[-1] + 1) for run in runs]


def ranges_text(numbers: Iterable[int]) -> str:
    """Write numbers as a list of ranges, such as `1-3,7`."""
    return ",".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs_of(numbers))
