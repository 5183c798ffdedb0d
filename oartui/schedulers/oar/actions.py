"""The replies of `oarhold`, `oarresume`, `oardel` and `oarwalltime`."""

import re
from collections.abc import Sequence

from oartui.model.action import Action, ActionResult
from oartui.transport.base import Reply

COMMANDS = {
    Action.HOLD: ("oarhold",),
    Action.RESUME: ("oarresume",),
    Action.DELETE: ("oardel",),
    Action.SUSPEND: ("oarhold", "-r"),
    Action.CHECKPOINT: ("oardel", "-c"),
}

_ACCEPTED = re.compile(r"\[([0-9]+)\] \w+ request was sent|job = ([0-9]+) \.\.\.REGISTERED|job ([0-9]+) was notified")
_DELETED = re.compile(r"The job\(s\) \[(.*?)\] +will be deleted")
_REFUSED = re.compile(r"Cannot (?:hold|resume|frag|signal|checkpoint) ([0-9]+) ?[:;] *(.+)")
_CANNOT_SUSPEND = re.compile(r"CPUSET tag is not configured|We cannot suspend this kind")
_PENDING = re.compile(r"Pending/unsatisfied: +\+?([0-9:]+)")


def parse_action_reply(what: str, ids: Sequence[str], reply: Reply) -> list[ActionResult]:
    said = f"{reply.stdout}\n{reply.stderr}"
    accepted = {"".join(groups) for groups in _ACCEPTED.findall(said)}
    accepted.update(re.findall(r"[0-9]+", " ".join(_DELETED.findall(said))))
    refused = dict(_REFUSED.findall(said))
    otherwise = f"{reply.program} did not answer for it"
    if _CANNOT_SUSPEND.search(said):
        otherwise = f"this cluster cannot suspend it: {reply.stderr.strip().splitlines()[0]}"
    elif not accepted and not refused:
        raise reply.failure()
    server_down = "Could not connect" in said
    done = f"{what} requested" + ("; it takes effect when OAR's server is back" if server_down else "")
    return [
        ActionResult(job_id, job_id in accepted, done if job_id in accepted else _plain(refused.get(job_id, otherwise)))
        for job_id in ids
    ]


def _plain(reason: str) -> str:
    reason = reason.replace(" (try '-r' option)", "").strip().rstrip(".")  # a flag that is not the user's to give
    return reason[:1].lower() + reason[1:]


def walltime_refusal(reply: Reply) -> str | None:
    if reply.status == 0:
        return None
    said = (reply.stdout + reply.stderr).strip()
    if not said or "Traceback" in said or "DB connection" in said:
        raise reply.failure()
    return "refused: " + _plain(re.sub(r"^(#ERROR|Forbidden): ", "", said.splitlines()[-1]))


def has_pending_walltime(status: Reply) -> bool:
    pending = _PENDING.search(status.stdout)
    return pending is None or bool(pending[1].strip("0:"))


def allows_more_walltime(status: Reply) -> bool:
    possible = re.search(r"Possible increase: +(\S+)", status.stdout)
    return status.status == 0 and possible is not None and bool(possible[1].strip("0:"))
