"""What a job's steps tell of its end, beyond its own record."""

import math
from collections.abc import Sequence
from dataclasses import replace
from signal import SIGKILL, SIGTERM

from oartui.model.job import Job, State
from oartui.model.wording import byte_size
from oartui.schedulers.slurm.queries.commands import Commands
from oartui.schedulers.slurm.queries.memo import Memo
from oartui.schedulers.slurm.records import own_number
from oartui.schedulers.slurm.states import step_failure
from oartui.schedulers.slurm.usage.steps import Step


class Endings:
    def __init__(self, commands: Commands) -> None:
        self._commands = commands
        self._memo = Memo(self._ask)

    def added(self, jobs: Sequence[Job]) -> list[Job]:
        """Those of the jobs that there is more to say about."""
        unclear = [job for job in jobs if job.failed_step or (job.state is State.FAILED and _may_be_killed(job))]
        found = self._memo.about(unclear)
        return [_with_steps(job, found[job.id]) if job.id in found else _without_steps(job) for job in unclear]

    def _ask(self, jobs: list[Job]) -> dict[str, list[Step]]:
        steps = self._commands.ended_steps([own_number(job) for job in jobs])
        found = {job.id: steps.get(own_number(job), []) for job in jobs}
        return {job.id: found[job.id] for job in jobs if _has_last_step(job, found[job.id])}


def _has_last_step(job: Job, steps: list[Step]) -> bool:
    return bool(steps) if job.interactive else any(step.name == "batch" for step in steps)


def _may_be_killed(job: Job) -> bool:
    """A shell reports it as exit 137, which sacct gives as 9."""
    return bool(job.total_memory) and (job.signal == SIGKILL or job.exit_code in (SIGKILL, 128 + SIGKILL))


def _without_steps(job: Job) -> Job:
    """Slurm itself sends SIGTERM to the steps that a script leaves running."""
    return replace(job, failed_step=None) if (job.failed_step or "").endswith(SIGTERM.name) else job


def _with_steps(job: Job, steps: list[Step]) -> Job:
    if job.failed_step:
        return replace(job, failed_step=_failures(steps))
    # Where memory is polled, Slurm kills a job that is over its limit, and records only the signal.
    peak = max(step.memory or step.largest_task or 0 for step in steps)
    if not job.total_memory or peak <= job.total_memory:
        return job
    used = f"{byte_size(peak, binary=True)} of {byte_size(job.total_memory, binary=True)}"
    return replace(job, state=State.OUT_OF_MEMORY, reason=f"ran out of memory: {used}")


def _was_left_running(step: Step, script_end: float) -> bool:
    return step.end > script_end + 1 or (step.end >= script_end and step.status == f"0:{SIGTERM.value}")


def _failures(steps: list[Step]) -> str | None:
    end = next((step.end for step in steps if step.name == "batch"), math.inf)
    own = (step for step in steps if step.name.isdigit() and not _was_left_running(step, end))
    failed = [(step.name, words) for step in own if (words := step_failure(step.status))]
    if not failed:
        return None
    name, words = failed[0]
    others = f", and {len(failed) - 1} more failed" if len(failed) > 1 else ""
    return f"step {name} {words}{others}"
