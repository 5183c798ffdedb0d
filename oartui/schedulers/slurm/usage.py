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
    durations = (duration(cpu) for cpu, _ in own)
    times = [time for time in durations if time is not None]
    peak = max((size(memory, bare_unit=1) or 0 for _, memory in own), default=0)
    if not times and not peak:
        return None
    return Usage(cpu_time=sum(times, timedelta()) if times else None, peak_memory=peak or None)


def _rows(text: str, width: int) -> list[list[str]]:
    rows = (line.split("|") for line in text.splitlines())
    return [row for row in rows if len(row) == width]
