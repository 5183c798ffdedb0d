"""The reply of `oarsub`."""

import re

from oartui.model.errors import RefusedError, UnclearSubmissionError
from oartui.model.spec import Receipt
from oartui.model.text import excerpt
from oartui.transport.base import Reply

_ID = re.compile(r"^OAR_JOB_ID=([1-9][0-9]*)\s*$", re.MULTILINE)
_RESERVATION_REFUSED = re.compile(r"--> KO|REJECTED")
_SERVER_DOWN = re.compile(r"cannot connect to executor", re.IGNORECASE)
_ROUTINE = re.compile(
    r"OAR_(JOB|ARRAY)_ID=|Modify resource description|INFO: Moldable|unamed error|Simple array job"
    r"|verify your (request|job submission) syntax|waiting (for )?(validation|approval)|^\^$|Generate a job key"
)
_OAR3_REFUSAL = re.compile(r"""\(-?[0-9]+, (["'])(.*)\1\)""")


def parse_receipt(reply: Reply) -> Receipt:
    ids = tuple(_ID.findall(reply.stdout))
    said = f"{reply.stdout}\n{reply.stderr}"
    remarks = _remarks(said)
    if ids and _SERVER_DOWN.search(said):
        # oarsub claims that the job is killed, but it is in the database and waits.
        return Receipt(ids, ("OAR's server is down. The job is recorded, and waits for it to come back.",))
    if ids and not _RESERVATION_REFUSED.search(said):
        failed = () if reply.status == 0 else (f"oarsub gave an id but exited with status {reply.status}.",)
        return Receipt(ids, (*remarks, *failed))
    if reply.status < 0 or (reply.status == 0 and not ids):
        raise UnclearSubmissionError(f"oarsub ended without a job id, saying {excerpt(said, 200)}.")
    if "Traceback" in reply.stderr or "DB connection error" in said:
        raise reply.failure()
    reasons = [remark for remark in remarks if "Set default walltime" not in remark]
    raise RefusedError("OAR refused the job: " + (" ".join(reasons) or f"oarsub exited with status {reply.status}."))


def _remarks(said: str) -> list[str]:
    remarks = []
    for line in said.splitlines():
        line = line.strip().removeprefix("/!\\").lstrip("# ")
        if refusal := _OAR3_REFUSAL.fullmatch(line):
            line = refusal[2].partition("\\n")[0]
        if line and not _ROUTINE.search(line):
            remarks.append(line)
    return remarks
