"""Printing, for people and for programs."""

import json
import math
import sys
from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta
from typing import Any

from rich.cells import cell_len

from oartui.model.job import Job
from oartui.model.text import many_lines, one_line

JOB_KEYS = (
    "id", "array_id", "array_index", "depends_on", "name", "user", "queue", "project", "command", "workdir",
    "stdout", "stderr", "state", "finished", "native_state", "reason", "submitted", "started", "ended",
    "expected_start", "walltime", "elapsed", "hosts", "node_count", "total_cores", "total_gpus", "total_memory",
    "exit_code", "signal", "preemptible", "restarts", "step",
)  # fmt: skip


def say(text: str) -> None:
    print(many_lines(text), flush=True)


def warn(text: str) -> None:
    print(f"oartui: {many_lines(text)}", file=sys.stderr, flush=True)


def job_as_json(job: Job, profile: str | None = None) -> dict[str, Any]:
    fields = {**{key: getattr(job, key) for key in JOB_KEYS}, "cluster": profile}
    if not job.hosts and job.started is not None:
        fields["hosts"] = None  # it had some
    return fields


def _json_value(value: object) -> object:
    if isinstance(value, datetime):
        return value.astimezone().isoformat(timespec="seconds")
    if isinstance(value, timedelta):
        return round(value.total_seconds())
    return str(value)


def json_numbers(metrics: Mapping[str, float]) -> dict[str, float | str]:
    """JSON has no nan and no infinity."""
    return {name: _json_number(value) for name, value in metrics.items()}


def _json_number(value: float) -> float | str:
    if not math.isfinite(value):
        return str(value)
    return int(value) if value == int(value) and abs(value) < 1e15 else value


def print_json(value: object, indent: int | None = 2) -> None:
    # ASCII only, so that no control character of a job's name reaches a terminal.
    print(json.dumps(value, indent=indent, default=_json_value).replace("\x7f", "\\u007f"), flush=True)


def print_table(rows: Sequence[Sequence[str]]) -> None:
    """Nothing is cut; a very long cell pushes only its own row."""
    cells = [[one_line(cell) for cell in row] for row in rows]
    widths = [min(max(map(cell_len, column)), 32) for column in zip(*cells, strict=True)]
    for row in cells:
        print(
            "  ".join(cell + " " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True)).rstrip()
        )
    sys.stdout.flush()
