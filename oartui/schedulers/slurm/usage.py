"""CPU time and peak memory, which Slurm keeps for each step of a job."""

from datetime import timedelta

from oartui.model.job import Usage
from oartui.schedulers.slurm.values import amounts, duration, size


def ended_steps_command(number: str) -> list[str]:
    return ["sacct", "-n", "-P", "-j", number, "-o", "JobIDRaw,TotalCPU,MaxRSS,End"]


def running_steps_command(number: str) -> list[str]:
    return ["sstat", "-a", "-n", "-P", "-j", number, "-o", "JobID,TRESUsageInTot,MaxRSS"]


def parse_usage(number: str, ended: str, running: str) -> Usage | None:
    """Asked for the last task of an array, both commands answer for all its tasks."""
    steps = {row[0]: (row[1], row[2]) for row in _rows(ended, 4) if row[3].isdigit()}
    for step, totals, memory in _rows(running, 3):
        steps.setdefault(step, (amounts(totals).get("cpu", ""), memory))
    own = [used for step, used in steps.items() if step.startswith(f"{number}.")]
    times = [time for cpu, _ in own if (time := duration(cpu)) is not None]
    peak = max((size(memory, "B") or 0 for _, memory in own), default=0)
    return Usage(sum(times, timedelta()) if times else None, peak or None) if times or peak else None


def _rows(text: str, width: int) -> list[list[str]]:
    return [row for line in text.splitlines() if len(row := line.split("|")) == width]
