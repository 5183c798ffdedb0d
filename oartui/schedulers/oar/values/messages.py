"""A job's `message`: either a summary of the request, or a remark by the scheduler."""

import re
from dataclasses import dataclass
from datetime import timedelta

from oartui.model.cause import Cause
from oartui.schedulers.oar.values.times import parse_clock

_SUMMARY = re.compile(r"R=([0-9]{1,9})(?:,W=([0-9:]+))?,J=(\w)(.*?)(?: \((?:Karma|quota)[^()]*\))?", re.DOTALL)
_NAME = re.compile(r",N=(.*?)(?:,Q=[^,]*)?(?:,P=[^,]*)?(?:,T=.*)?", re.DOTALL)
_BEST_EFFORT = re.compile(r",T=(?:.*\|)?besteffort(?:\||$)")
_DEPENDENCY = re.compile(r"dependency with the job ([0-9]+)")
_SAYS_NOTHING = ("FIFO scheduling OK", "Job killed by Leon directly")


@dataclass(frozen=True, slots=True)
class Message:
    cores: int | None = None
    walltime: timedelta | None = None
    name: str | None = None
    """A guess, since a name may itself hold `,P=`."""
    kind: str | None = None
    """`B` for batch, `I` for interactive, `R` for a reservation."""
    is_best_effort: bool | None = None
    remark: str | None = None
    cause: Cause | None = None
    """That of the remark."""


def parse_message(text: str) -> Message:
    if summary := _SUMMARY.fullmatch(text):
        cores, walltime, kind, rest = summary.groups()
        name = _NAME.fullmatch(rest)
        # OAR 3 also prints plain seconds there, with the site's margin added: not the walltime.
        exact = parse_clock(walltime) if walltime and ":" in walltime else None
        return Message(
            cores=int(cores) or None,
            walltime=exact,
            name=name[1] if name else None,
            kind=kind,
            is_best_effort=True if _BEST_EFFORT.search(rest) else None,
        )
    text = text.strip()
    if dependency := _DEPENDENCY.search(text):
        return Message(remark=f"waits for {dependency[1]}", cause=Cause.WAITS)
    if text.lower().startswith("no enough matching resources"):
        return Message(remark="not enough matching resources are up")
    if text.lower().startswith("reservation expired"):
        return Message(remark="could not start: its reserved time ran out first", cause=Cause.NEVER_STARTED)
    if not text or text in _SAYS_NOTHING:
        return Message()
    return Message(remark=text[0].lower() + text[1:])
