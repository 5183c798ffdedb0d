"""Finding a pattern in many logs, where they are."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from more_itertools import sliced

from oartui.model.errors import InputError
from oartui.model.job import Job
from oartui.model.needle import Needle
from oartui.model.text import one_line
from oartui.transport.base import Transport

LOGS_AT_ONCE = 40
LONGEST_HIT = 2000
# Each state of a progress bar is a line. The limit on memory ends the search of an endless one.
_GREP = """
kind=$1 case=$2 pattern=$3 most=$4 longest=$5; shift 5
if [ "$kind" = -P ] && ! echo a | grep -P a >/dev/null 2>&1; then kind=-E; fi
grep "$kind" -e "$pattern" </dev/null; [ $? -lt 2 ] || exit 2
ulimit -v 1000000 2>/dev/null
for file; do
    echo "next"
    if [ -f "$file" ] && [ -r "$file" ]; then
        { tr '\\r' '\\n' <"$file" | grep -ab $case -m "$most" "$kind" -e "$pattern" 2>/dev/null
          [ $? -lt 2 ] || echo failed; } | cut -b "-$longest"
    elif [ -e "$file" ]; then echo failed; fi
done
"""


@dataclass(frozen=True, slots=True)
class Hit:
    job: Job
    is_stderr: bool
    offset: int
    """Of the line's start."""
    line: str


@dataclass(frozen=True, slots=True)
class Batch:
    hits: list[Hit]
    searched: int
    """How many logs, as are `unsearched` and `cut_short`."""
    unsearched: int
    cut_short: int


def logs_of(jobs: Sequence[Job]) -> list[tuple[Job, str]]:
    """Each file once, though several jobs may write to it."""
    owners = {path: job for job in reversed(jobs) for path in (job.stderr, job.stdout) if path}
    named = ((job, path) for job in jobs for path in dict.fromkeys((job.stdout, job.stderr)))
    return [(job, path) for job, path in named if path and owners[path] is job]


def grep(transport: Transport, jobs: Sequence[Job], needle: Needle, most_in_a_log: int) -> Iterator[Batch]:
    options = ["-P" if needle.is_regex else "-F", "-i" if needle.ignores_case else "", needle.text]
    limits = [str(most_in_a_log), str(LONGEST_HIT)]
    locale = {"LC_ALL": "C" if needle.text.isascii() else "C.UTF-8"}
    for logs in sliced(logs_of(jobs), LOGS_AT_ONCE):
        reply = transport.run(["sh", "-c", _GREP, "grep", *options, *limits, *(path for _, path in logs)], env=locale)
        if reply.status == 2:
            raise InputError(f"Cannot search for that: {one_line(reply.stderr.removeprefix('grep: ')).strip()}.")
        parts = re.split(r"^next\n", reply.stdout, flags=re.MULTILINE)[1:]
        if len(parts) != len(logs):
            raise reply.failure()
        found = [_hits(job, path, part) for (job, path), part in zip(logs, parts, strict=True)]
        unsearched = sum(part.split("\n")[-2:-1] == ["failed"] for part in parts)
        cut_short = sum(len(hits) >= most_in_a_log for hits in found)
        yield Batch([hit for hits in found for hit in hits], len(logs), unsearched, cut_short)


def _hits(job: Job, path: str, output: str) -> list[Hit]:
    lines = (line.partition(":") for line in output.split("\n"))
    return [Hit(job, path != job.stdout, int(offset), one_line(text)) for offset, _, text in lines if offset.isdigit()]
