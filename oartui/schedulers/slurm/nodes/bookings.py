"""Slurm's plan: running jobs, those that backfill has found a place for, and reservations."""

import re
from collections.abc import Iterable, Iterator, Sequence

from oartui.model.job import STARTED, State
from oartui.model.node import Booking
from oartui.schedulers.slurm.states import state_of
from oartui.schedulers.slurm.values import duration, given, hosts, moment

BOOKING_FIELDS = (
    "JobArrayID",
    "State",
    "UserName",
    "StartTime",
    "TimeLimit",
    "EndTime",
    "NodeList",
    "SchedNodes",
    "Name",
)
RESERVATIONS_COMMAND = ("scontrol", "-o", "show", "reservation")
_RESERVATION = re.compile(r"^ReservationName=(.*?) StartTime=(\S+) EndTime=(\S+) .*?\bNodes=(\S*)(.*)", re.MULTILINE)
_ONE_USER = re.compile(r" Users=([^\s,-][^\s,]*)(?!\S)")
_FIRST_TASK = re.compile(r"\[([0-9]+).*")


def job_bookings(rows: Iterable[Sequence[str]]) -> Iterator[Booking]:
    """The listing of jobs warns of the rows that cannot be read."""
    for row in rows:
        if len(row) != len(BOOKING_FIELDS):
            continue
        job_id, native, user, start_time, limit, end_time, given_nodes, planned_nodes, name = row
        state, start, walltime = state_of(native), moment(start_time), duration(limit)
        names = hosts(given_nodes if state in STARTED else planned_nodes if state is State.PENDING else "")
        if start and names:
            # A suspension puts the end off. Without a limit, Slurm makes up an end a year away.
            end = (state in STARTED and moment(end_time)) or start + walltime if walltime else None
            # The plan for an array's waiting tasks is that of the next one.
            job_id = _FIRST_TASK.sub(r"\1", job_id.rpartition("\n")[2])
            yield Booking(job_id, names, start, end, user or None, name or None, state in STARTED)


def reservations(text: str) -> Iterator[Booking]:
    for name, start_time, end_time, nodes, rest in _RESERVATION.findall(text):
        if (start := moment(start_time)) and (names := hosts(nodes)):
            user = _ONE_USER.search(rest)
            yield Booking(name, names, start, moment(end_time), given(user[1]) if user else None, name, False, True)
