"""How far a Nextflow run has come, from the table of its processes."""

import re
from collections.abc import Sequence

_PROCESS = re.compile(r"\[(?:\w{2}/\w{6}|- +)\] (?:process > )?(\S+).*?(?:([0-9]{1,9}) of ([0-9]{1,9})\b|-$)")
_LEAST_TASKS = 5


def share_of_run(lines: Sequence[str]) -> float | None:
    """The share done by the process that is furthest behind.

    A process's total is not final until the process before it has delivered everything.
    """
    latest = {found[1]: found for found in map(_PROCESS.match, lines) if found}
    counts = [(int(found[2]), int(found[3])) for found in latest.values() if found[2]]
    per_sample = [(done, total) for done, total in counts if total > 1]
    # One process that has not begun is usually a final summary. Several mean work of unknown length.
    if not per_sample or len(latest) - len(counts) > 1:
        return None
    if any("cached" in found.string for found in latest.values() if found[2] != found[3]):
        return None  # cached tasks took no time in this run
    least_done = min(done for done, _ in per_sample)
    samples = max(total for _, total in per_sample)
    return least_done / samples if _LEAST_TASKS <= least_done < samples else None
