"""The reply of `qsub -terse`."""

import re

from oartui.model.errors import RefusedError, SchedulerError, UnclearSubmissionError
from oartui.model.text import one_line
from oartui.schedulers.sge.actions.replies import is_outage
from oartui.transport.base import Reply

_ID = re.compile(r"([1-9][0-9]{0,9})(?:\.([1-9][0-9]{0,8}-[0-9]{1,9}:[1-9][0-9]{0,8}))?")
_REFUSAL = re.compile(r"^(Unable to (run job|read script)|qsub:|ERROR!|Your qsub request could not)", re.MULTILINE)


def parse_receipt(reply: Reply) -> tuple[str, str, tuple[str, ...]]:
    """The job's number, its range of tasks if it is an array, and whatever else was said."""
    printed = [line.strip() for line in reply.stdout.splitlines()]
    match = next(filter(None, map(_ID.fullmatch, reversed(printed))), None)
    lines = (line.strip() for line in (*printed, *reply.stderr.splitlines()))
    said = tuple(one_line(line) for line in lines if line and line != "Exiting." and not (match and line == match[0]))
    if match and reply.status == 0:
        return match[1], match[2] or "", said
    if is_outage(reply):
        if "Connection refused" in reply.stderr:
            raise SchedulerError(f"qmaster cannot be reached, so nothing was submitted: {reply.failure()}")
    elif reply.status > 0 and _REFUSAL.search("\n".join(said)):
        raise RefusedError(f"Grid Engine refused the job: {' '.join(said[:4]).removeprefix('Unable to run job: ')}")
    raise UnclearSubmissionError(f"No job id came back: {str(reply.failure()).rstrip('.')}.")
