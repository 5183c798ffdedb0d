"""The replies of `oarhold`, `oarresume` and `oardel`."""

import re
from collections.abc import Sequence

from oartui.model.action import Action, ActionResult
from oartui.transport.base import Reply

PROGRAMS = {Action.HOLD: "oarhold", Action.RESUME: "oarresume", Action.DELETE: "oardel"}

_ACCEPTED = re.compile(r"\[([0-9]+)\] \w+ request was sent|job = ([0-9]+) \.\.\.REGISTERED")
_DELETED = re.compile(r"The job\(s\) \[(.*?)\] +will be deleted")
_REFUSED = re.compile(r"Cannot (?:hold|resume|frag) ([0-9]+) ?[:;] *(.+)")


def parse_action_reply(action: Action, ids: Sequence[str], reply: Reply) -> list[ActionResult]:
    said = f"{reply.stdout}\n{reply.stderr}"
    accepted = {held or deleted for held, deleted in _ACCEPTED.findall(said)}
    accepted.update(re.findall(r"[0-9]+", " ".join(_DELETED.findall(said))))
    refused = dict(_REFUSED.findall(said))
    if not accepted and not refused:
        raise reply.failure()
    server_down = "Could not connect" in said
    done = f"{action.value} requested" + ("; it takes effect when OAR's server is back" if server_down else "")
    return [
        ActionResult(job_id, True, done)
        if job_id in accepted
        else ActionResult(job_id, False, _plain(refused.get(job_id, f"{reply.program} did not answer for it")))
        for job_id in ids
    ]


def _plain(reason: str) -> str:
    reason = reason.replace(" (try '-r' option)", "").strip().rstrip(".")  # a flag that we do not offer
    return reason[:1].lower() + reason[1:]
