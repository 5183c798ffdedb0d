"""This machine, as the one node."""

import os

from oartui.model.node import Node, state_by_use
from oartui.schedulers.interface import Listing, NodeListing
from oartui.schedulers.shell.site import core_count, total_memory


def this_machine(host: str, slots: int, running: Listing) -> NodeListing:
    used = sum(job.total_cores or 1 for job in running.jobs)
    system = os.uname()
    node = Node(
        name=host,
        state=state_by_use(used, slots),
        total_cores=slots,
        used_cores=used,
        total_memory=total_memory(),
        jobs=tuple(job.id for job in running.jobs),
        free_cores=max(slots - used, 0),
        facts=(("System", f"{system.sysname} {system.release} {system.machine}"), ("CPUs", str(core_count()))),
    )
    return NodeListing(nodes=[node], warnings=running.warnings)
