"""What the commands that change something answer."""

import re
from collections.abc import Sequence
from itertools import accumulate

from oartui.model.action import ActionResult
from oartui.model.errors import RefusedError, UnclearSubmissionError
from oartui.model.text import one_line
from oartui.transport.base import Reply

NOT_REACHED = re.compile(r"cannot connect to|connection refused|cannot resolve", re.IGNORECASE)
BROKE_OFF = re.compile(r"timed? ?out|end of file|premature end|protocol|communication|lost connection", re.IGNORECASE)
NO_SUCH_JOB = re.compile(r"unknown (?:job|array) id|nonexistent job|invalid job spec|cannot locate job", re.IGNORECASE)
NOT_ALLOWED = re.compile(r"unauthorized|not authorized|permission denied", re.IGNORECASE)
HAS_FINISHED = re.compile(r"job has finished", re.IGNORECASE)


def check_answered(reply: Reply) -> None:
    """With several ids, the exit status may be that of the last one only."""
    if reply.status < 0 or NOT_REACHED.search(reply.stderr) or BROKE_OFF.search(reply.stderr):
        raise reply.failure()


def complaints(reply: Reply, ids: Sequence[str]) -> tuple[dict[str, str], bool]:
    """What stderr says about each id, and whether there are errors besides. `12.srv` also names `12`."""
    about: dict[str, str] = {}
    asked, has_others = set(ids), False
    for line in reply.stderr.splitlines():
        words = (word.strip("'\"(),:") for word in reversed(line.split()))
        spellings = (spelling for word in words for spelling in accumulate(word.split("."), "{}.{}".format))
        named = next((spelling for spelling in spellings if spelling in asked), None)
        if named is None:
            has_others = has_others or line.startswith((f"{reply.program}:", "ERROR"))
        else:
            about.setdefault(named, line)
    return about, has_others or (reply.status != 0 and not about)


def parse_action_reply(reply: Reply, ids: Sequence[str], accepted: str) -> list[ActionResult]:
    """One bad id fails the call, while the others are still served."""
    check_answered(reply)
    about, is_in_doubt = complaints(reply, ids)
    results = []
    for job_id in ids:
        if job_id in about:
            results.append(ActionResult(job_id, False, _refusal(about[job_id], job_id)))
        elif is_in_doubt and f"job '{job_id}' cancelled" not in reply.stdout:
            results.append(ActionResult(job_id, False, str(reply.failure())))
        else:
            results.append(ActionResult(job_id, True, accepted))
    return results


def _refusal(line: str, job_id: str) -> str:
    if NO_SUCH_JOB.search(line):
        return "no such job"
    if HAS_FINISHED.search(line):
        return "has already ended"
    return one_line(re.sub(rf"^\w+: +| {re.escape(job_id)}(\.\S+)?$", "", line.strip()))


def parse_receipt(reply: Reply, id_pattern: re.Pattern[str]) -> tuple[str, tuple[str, ...]]:
    """The new id, and whatever else was said, such as a site's warnings."""
    lines = [line.strip() for line in reply.stdout.splitlines()]
    ids = [line for line in lines if id_pattern.fullmatch(line)]
    if reply.status == 0 and ids:
        others = (one_line(line).strip() for line in (*lines, *reply.stderr.splitlines()) if line != ids[-1])
        return ids[-1], tuple(filter(None, others))
    if reply.status == 0:
        raise UnclearSubmissionError(f"{reply.program} printed no job id.")
    said = reply.stdout + reply.stderr
    if not ids and NOT_REACHED.search(said):
        raise reply.failure()
    if ids or reply.status < 0 or BROKE_OFF.search(said) or not said.strip():
        raise UnclearSubmissionError(f"{str(reply.failure()).rstrip('.')}.")
    raise RefusedError(str(reply.failure()))
