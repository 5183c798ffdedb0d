"""Everyone's running and eligible jobs with what each takes on a node."""

import math
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from oartui.model.job import STARTED, State
from oartui.schedulers.common.values import whole_number
from oartui.schedulers.slurm import values
from oartui.schedulers.slurm.states import state_of

PLANNING_FIELDS = (
    "JobArrayID", "State", "UserName", "Partition", "QOS", "Account", "PriorityLong", "StartTime", "EndTime",
    "TimeLimit", "NodeList", "SchedNodes", "NumNodes", "NumCPUs", "tres-alloc", "tres-per-node", "Reason",
)  # fmt: skip
_IN_LINE = re.compile("None|Resources|Priority|ReqNodeNotAvail|Nodes required")
_MOST_TASKS = 300


class Queued(NamedTuple):
    """Amounts are per node, and times in Unix seconds. A waiting job has `hosts` only once it is planned."""

    id: str
    is_running: bool
    user: str
    partition: str
    holders: tuple[str, ...]
    priority: int
    start: float
    end: float
    seconds: float
    hosts: tuple[str, ...]
    nodes: int
    cores: float
    gpus: float
    memory: float


def parse_queued(rows: Iterator[Sequence[str]]) -> list[Queued]:
    """Those that run or are in line, the highest priority first."""
    jobs = [job for row in rows if len(row) == len(PLANNING_FIELDS) for job in _queued(row)]
    return sorted(jobs, key=lambda job: (-job.priority, *map(int, re.findall("[0-9]+", job.id)[:2])))


def _queued(row: Sequence[str]) -> Iterator[Queued]:
    job_id, native, user, partition, qos, account, priority, start, end, limit, given, planned, *amounts = row
    node_count, cpus, tres, per_node, reason = amounts
    is_running = state_of(native) in STARTED
    if not is_running and not (state_of(native) is State.PENDING and _IN_LINE.match(reason)):
        return
    hosts = values.hosts(given if is_running else planned) if whole_number(start) else ()
    nodes = len(hosts) or whole_number(node_count.partition("-")[0]) or 1
    walltime = values.duration(limit)
    seconds = walltime.total_seconds() if walltime else math.inf
    begins = whole_number(start) or 0
    job = Queued(
        id=job_id.rpartition("\n")[2],
        is_running=is_running,
        user=user,
        partition=partition.partition(",")[0],
        holders=(f"qos:{qos}", f"account:{account}", f"user:{account}"),
        priority=whole_number(priority) or 0,
        start=begins,
        end=(is_running and walltime and whole_number(end)) or begins + seconds,
        seconds=seconds,
        hosts=hosts,
        nodes=nodes,
        cores=math.ceil((whole_number(cpus) or 1) / nodes),
        gpus=values.gpu_count(per_node) or values.gpu_count(tres) / nodes,
        memory=(values.size(values.amounts(tres).get("mem", "")) or 0) / nodes,
    )
    yield job
    if "[" in job.id and "%" not in job.id:  # the plan is that of the array's next task
        more = len(values.task_numbers(job.id.partition("[")[2].strip("]")) or [0]) - 1
        yield from [job._replace(hosts=())] * min(more, _MOST_TASKS)
