"""From `qhost -xml -q` and `qstat -xml -f -r` to hosts, whose cores are slots, as those of jobs are."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from oartui.model.errors import ParseError
from oartui.model.job import STARTED
from oartui.model.node import Booking, Node, NodeState, state_by_use
from oartui.model.text import excerpt
from oartui.schedulers.interface import NodeListing
from oartui.schedulers.sge.ids import task_id
from oartui.schedulers.sge.records.rows import Rows
from oartui.schedulers.sge.site import Resource
from oartui.schedulers.sge.values import size, unescaped, whole

_NAME = re.compile(r"""name=['"]([^'"]+)['"]""")
_VALUE = re.compile(r""" name=['"](\w+)['"]>([^<]*)<""")
_HOST_SLOTS = re.compile(r"""name=['"]slots['"] dominance=['"]hc['"]>(-?[0-9]{1,9})""")
_INSTANCE = re.compile(r"<name>[^<@]*@([^<]*)<")
_CLOSED = {
    "u": "does not answer",
    "E": "is in error",
    "d": "is disabled",
    "D": "is disabled by its calendar",
    "s": "is suspended",
    "C": "is suspended by its calendar",
    "c": "has an ambiguous configuration",
    "o": "was removed",
}
_FULL = {"a": "is overloaded", "A": "is overloaded", "S": "gives way to another queue"}
_REASONS = _CLOSED | _FULL
_FACTS = {
    "arch_string": "Architecture", "num_proc": "Processors", "m_socket": "Sockets", "m_core": "Cores",
    "load_avg": "Load", "mem_used": "Memory in use", "swap_total": "Swap", "swap_used": "Swap in use",
}  # fmt: skip


class _Queue(NamedTuple):
    name: str
    slots: int
    used: int
    reserved: int
    letters: str


def running(rows: Rows) -> Iterator[Booking]:
    for row in rows:
        job = row.job
        if job.state in STARTED and job.hosts and job.started:
            end = job.started + job.walltime if job.walltime else None
            yield Booking(task_id(job.id, row.tasks[0][0]), job.hosts, job.started, end, job.user, job.name, True)


def gpus_by_host(text: str, rows: Rows, resource: Resource) -> dict[str, tuple[int | None, int | None]]:
    """The total and the used, from `qstat -F`. That prints only what is left, so the jobs' requests are added."""
    name = re.escape(resource.name)
    left_pattern = re.compile(rf'<resource name="{name}" type="([hq])c">([0-9]{{1,9}})')
    asked_pattern = re.compile(rf'<hard_request name="{name}"[^>]*>([0-9]{{1,9}})')
    spread = {(row.job.id, place.queue) for row in rows if len(row.places) > 1 for place in row.places}
    left: dict[str, dict[str, int]] = {}
    used: dict[str, int] = {}
    unsure = set()
    for piece in text.split("<Queue-List>")[1:]:
        head, *jobs = piece.partition("</Queue-List>")[0].split("<job_list")
        if not (instance := _INSTANCE.search(head)) or not (found := left_pattern.search(head)):
            continue
        host, queue = instance[1], instance[0][len("<name>") : -1]
        left.setdefault(host, {})[queue if found[1] == "q" else ""] = int(found[2])
        for job in jobs:
            if asked := asked_pattern.search(job):
                fields = dict(re.findall(r"<(JB_job_number|slots)>([^<]*)<", job))
                used[host] = used.get(host, 0) + int(asked[1]) * (resource.times(whole(fields.get("slots")), 1) or 0)
                if resource.consumable != "YES" and (fields.get("JB_job_number"), queue) in spread:
                    unsure.add(host)  # which of its queues is charged does not show
    return {
        host: (None, None)
        if host in unsure
        else (free.get("", sum(free.values())) + used.get(host, 0), used.get(host, 0))
        for host, free in left.items()
    }


def parse_hosts(text: str, rows: Rows, gpus: dict[str, tuple[int | None, int | None]]) -> NodeListing:
    if "<qhost" not in text[:1000] or not text[-100:].rstrip().endswith("</qhost>"):
        raise ParseError(f"Cannot read the reply of qhost, which is not a whole list of hosts: {excerpt(text)}.")
    jobs: dict[str, list[str]] = {}
    for booking in running(rows):
        for host in booking.hosts:
            jobs.setdefault(host, []).append(booking.id)
    listing = NodeListing()
    for record in text.split("<host ")[1:]:
        name = match[1] if (match := _NAME.match(record)) else None
        try:
            if name is None:
                raise ParseError("it has no name")
            if name != "global":
                listing.nodes.append(_node(name, record, tuple(jobs.get(name, ())), *gpus.get(name, (None, None))))
        except ParseError as error:
            listing.warnings.append(f"Cannot read the record of host {excerpt(name or record)}: {error}.")
    return listing


def _node(name: str, record: str, jobs: tuple[str, ...], total_gpus: int | None, used_gpus: int | None) -> Node:
    head, *pieces = record.split("<queue ")
    values, queues = dict(_VALUE.findall(head)), [_queue(piece) for piece in pieces]
    total, used = sum([queue.slots for queue in queues]), sum([queue.used for queue in queues])
    free = sum([max(queue.slots - max(queue.used, queue.reserved), 0) for queue in queues if not queue.letters])
    if left := _HOST_SLOTS.search(head):  # the host's own limit, over all its queues
        total, free = min(total, max(int(left[1]) + used, 0)), min(free, max(int(left[1]), 0))
    troubles = [
        f"{queue.name} {next((words for letter, words in _REASONS.items() if letter in queue.letters), 'is closed')}"
        for queue in queues
        if queue.letters
    ]
    reason = "; ".join(troubles) or None
    if not queues:
        state, reason = NodeState.DRAINED, "has no queue"
    elif all("u" in queue.letters for queue in queues):
        state, reason = NodeState.DOWN, _CLOSED["u"]
    elif all(_CLOSED.keys() & queue.letters for queue in queues):
        state = NodeState.DRAINED
    else:
        state = state_by_use(used, used + free) if used or free or not troubles else NodeState.BUSY
    return Node(
        name=name,
        state=state,
        total_cores=total,
        used_cores=used,
        total_gpus=total_gpus,
        used_gpus=used_gpus,
        total_memory=size(values.get("mem_total")),
        jobs=jobs,
        reason=reason,
        free_cores=free,
        groups=tuple([queue.name for queue in queues]),
        facts=(
            *[(label, values[key]) for key, label in _FACTS.items() if values.get(key, "-") != "-"],
            *[(queue.name, f"{queue.used} of {queue.slots} slots used") for queue in queues],
        ),
    )


def _queue(piece: str) -> _Queue:
    name, values = _NAME.match(piece), dict(_VALUE.findall(piece))
    slots, used = whole(values.get("slots")), whole(values.get("slots_used"))
    if name is None or slots is None or used is None:
        raise ParseError("one of its queues has no name or no count of slots")
    return _Queue(unescaped(name[1]), slots, used, whole(values.get("slots_resv")) or 0, values.get("state_string", ""))
