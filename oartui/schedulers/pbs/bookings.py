"""PBS Pro's plan: running jobs, those that its scheduler has found a place for, and reservations."""

import re
from collections.abc import Iterable, Iterator

from oartui.model.job import STARTED, Job
from oartui.model.node import Booking
from oartui.schedulers.pbs import records as formats
from oartui.schedulers.pbs.jobs import PLANNED_ON
from oartui.schedulers.pbs.values import moment

_VNODE = re.compile(r"[(+]([^\s:()+]+)")


def job_bookings(jobs: Iterable[Job]) -> Iterator[Booking]:
    for job in jobs:
        is_running = job.state in STARTED
        start = job.started if is_running else job.expected_start
        if start and (hosts := job.hosts if is_running else _hosts(dict(job.facts).get(PLANNED_ON, ""))):
            yield Booking(
                job.id, hosts, start, start + job.walltime if job.walltime else None, job.user, job.name, is_running
            )


def reservations(text: str) -> Iterator[Booking]:
    """From `pbs_rstat -f`. One that is not confirmed has no nodes; of a standing one, only the next turn shows."""
    for record in f"\n{text}".split("\nResv ID: ")[1:]:
        get = formats.text_fields(re.sub(r"\n *(?=[\w.]+ = )", "\n    ", record)).get
        start, hosts = moment(get("reserve_start")), _hosts(get("resv_nodes", ""))
        if start and hosts:
            name, owner = get("Reserve_Name"), get("Reserve_Owner", "").partition("@")[0]
            yield Booking(
                get("Job_Id", "").partition(".")[0],
                hosts,
                start,
                moment(get("reserve_end")),
                owner or None,
                None if name == "NULL" else name,
                is_reservation=True,
            )


def _hosts(vnodes: str) -> tuple[str, ...]:
    """`(n1[0]:ncpus=2+n1[1]:ncpus=2)+(n2:ncpus=4)`."""
    return tuple({name.partition("[")[0]: None for name in _VNODE.findall(vnodes)})
