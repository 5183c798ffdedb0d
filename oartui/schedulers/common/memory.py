"""How a job asked for memory, so that a rerun can ask for more in the same way."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from oartui.model.job import Job
from oartui.model.sizes import MIB
from oartui.model.spec import JobSpec


class MemoryRequest(NamedTuple):
    amount: int
    """In bytes, for each `unit`."""
    unit: str | None
    """Such as `core` or `node`. None if the amount is that of the whole job."""
    in_all: int
    """How many times the job is sure to get the amount."""
    on_a_node: int
    """How many times the amount must fit on one node."""
    spec_with: Callable[[int], JobSpec]
    """The job's spec with another amount in its place."""


def per_node(job: Job, spec: JobSpec) -> MemoryRequest | None:
    """The request that `JobSpec.memory` makes."""
    if not job.memory_per_node:
        return None
    unit = None if job.is_on_one_node else "node"
    return MemoryRequest(job.memory_per_node, unit, job.node_count or 1, 1, lambda size: replace(spec, memory=size))


def scaled(size: int, old: int, new: int) -> int:
    """A job's other amounts of memory grow in step with the main one, in whole MiB."""
    return math.ceil(size * new / old / MIB) * MIB
