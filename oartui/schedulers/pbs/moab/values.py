"""Moab's ids, which may start with the name of its instance: `Moab.12`."""

import re

from oartui.schedulers.pbs.values import NUMBER, SERVER

MOAB_ID = re.compile(rf"(?:[A-Za-z][A-Za-z0-9_-]{{0,63}}\.)?(?P<number>{NUMBER})(?:\[{NUMBER}\])?{SERVER}")


def array_of(task_id: str) -> str:
    head, _, tail = task_id.partition("[")
    return head + tail.partition("]")[2]
