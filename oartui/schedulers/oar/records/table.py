"""OAR 2's cheap listing: `oarstat --format 2 --array`."""

import re
from datetime import timedelta
from functools import lru_cache

from oartui.model.errors import ParseError
from oartui.model.job import Job, State
from oartui.model.text import excerpt
from oartui.schedulers.interface import Listing
from oartui.schedulers.oar.values.messages import parse_message

_ROW = re.compile(
    r"([1-9][0-9]{0,8}) +(?:([0-9]{1,9}) +([0-9]{1,5}) +)?(\S) (.{8}) +([0-9]{1,7}):([0-9]{2}):([0-9]{2}) ?(.*)"
)
_LETTERS = {
    "W": (State.PENDING, "Waiting"),
    "H": (State.HELD, "Hold"),
    "L": (State.RUNNING, "Launching"),
    "R": (State.RUNNING, "Running"),
    "S": (State.SUSPENDED, "Suspended"),
    "F": (State.FINISHING, "Finishing"),
    # Neither letter tells how the job ended.
    "T": (State.UNKNOWN, "Terminated"),
    "E": (State.UNKNOWN, "Error"),
}
_USER_WIDTH = 8
_message = lru_cache(maxsize=256)(parse_message)  # the tasks of an array share theirs


def parse_short_listing(text: str, user: str | None = None) -> Listing:
    """`user` is the owner of every job, if the query said so: the listing cuts names."""
    listing = Listing()
    lines, arrays = _job_lines(text, listing)
    for row in filter(None, map(_ROW.fullmatch, lines)):  # matched twice, since keeping the matches takes 400 B a job
        job_id, array_id, index, letter, owner, hours, minutes, seconds, said = row.groups()
        state, native_state = _LETTERS.get(letter, (State.UNKNOWN, letter))
        message = _message(said)
        owner = owner.rstrip()
        elapsed = int(hours) * 3600 + int(minutes) * 60 + int(seconds)
        listing.jobs.append(
            Job(
                job_id,
                state,
                native_state,
                reason=message.remark if state is State.PENDING else None,
                name=message.name,
                user=user or (owner if len(owner) < _USER_WIDTH else None),
                array_id=array_id if array_id in arrays else None,
                array_index=int(index) if array_id in arrays else None,
                walltime=message.walltime,
                elapsed=timedelta(seconds=elapsed) if elapsed or letter == "R" else None,
                total_cores=message.cores,
                detailed=False,
                left_queue=letter in "TE",
            )
        )
    return listing


def _job_lines(text: str, listing: Listing) -> tuple[list[str], set[str]]:
    """With the ids of the arrays that have several tasks."""
    if not text:
        return [], set()
    lines = text.split("\n")
    # Some sites print a notice first.
    rule = next((n for n in range(1, len(lines)) if lines[n - 1].startswith("Job id ")), None)
    if rule is None:
        raise ParseError(f"Cannot understand oarstat: expected a table of jobs, got {excerpt(text)}.")
    if lines[-1] or len(lines) < rule + 3:
        raise ParseError("The reply of oarstat was cut short.")
    rows: dict[str, str] = {}
    arrays = set()
    in_name = False
    for line in lines[rule + 1 : -1]:
        if row := _ROW.fullmatch(line):
            if rows.setdefault(row[1], line) is line and row[3] not in (None, "1"):
                arrays.add(row[2])
            in_name = ",N=" in line and not line.endswith("quota_ok)")
        elif line.strip() and not in_name:  # a name may hold line ends
            listing.warnings.append(f"Cannot read a line of oarstat: {excerpt(line)}")
            listing.unreadable.update(re.findall(r"^[0-9]+(?= )", line))
    if not rows:
        raise ParseError(f"Cannot understand oarstat: expected jobs, got {excerpt(lines[rule + 1])}.")
    return list(rows.values()), arrays
