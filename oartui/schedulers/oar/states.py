"""From OAR's state, exit status and events to ours."""

import re
from collections.abc import Sequence
from datetime import datetime

from oartui.model.exits import describe_exit, state_of_exit
from oartui.model.job import Event, State

ENDED = ("Terminated", "Error")
UNFINISHED = {
    "Waiting": State.PENDING,
    "toAckReservation": State.PENDING,
    "Hold": State.HELD,
    "toLaunch": State.RUNNING,
    "Launching": State.RUNNING,
    "Running": State.RUNNING,
    "Suspended": State.SUSPENDED,
    "Resuming": State.SUSPENDED,
    "Finishing": State.FINISHING,
    "toError": State.FINISHING,
}

_NO_FOLDER = (State.FAILED, "could not start: cannot enter its folder")
_BAD_NODE = (State.NODE_FAIL, "could not start: a node could not be set up")
_NO_ANSWER = (State.NODE_FAIL, "a node stopped answering")
_PROLOGUE = (State.FAILED, "could not start: the site's prologue failed")
_CAUSES = {
    "WALLTIME": (State.TIMEOUT, "hit its walltime"),
    "BESTEFFORT_KILL": (State.PREEMPTED, "best-effort job, killed to make room"),
    "WORKING_DIRECTORY": _NO_FOLDER,
    "WORKING_DIRECTOR": _NO_FOLDER,  # as OAR 3 spells it
    "OUTPUT_FILES": (State.FAILED, "could not start: cannot create its log files"),
    "USER_SHELL": (State.FAILED, "could not start: no login shell on the node"),
    "PROLOGUE_ERROR": _PROLOGUE,
    "SERVER_PROLOGUE_ERROR": _PROLOGUE,
    "SERVER_PROLOGUE_TIMEOUT": _PROLOGUE,
    "SERVER_PROLOGUE_EXIT_CODE_ERROR": _PROLOGUE,
    "CPUSET_ERROR": _BAD_NODE,
    "CANNOT_WRITE_NODE_FILE": _BAD_NODE,
    "CANNOT_WRITE_PID_FILE": _BAD_NODE,
    "CANNOT_CREATE_TMP_DIRECTORY": _BAD_NODE,
    "BAD_HASHTABLE_DUMP": _BAD_NODE,
    "LAUNCHING_OAREXEC_TIMEOUT": _NO_ANSWER,
    "SSH_TRANSFER_TIMEOUT": _NO_ANSWER,
    "PING_CHECKER_NODE_SUSPECTED": _NO_ANSWER,
    "EXIT_VALUE_OAREXEC": (State.NODE_FAIL, "OAR lost the job on its node"),
    "RESERVATION_NO_NODE": (State.NODE_FAIL, "could not start: no reserved node was up"),
}
_DELETER = re.compile(r"User (\S+) requested")
_OAR_ITSELF = ("root", "oar")


def deleter(event: Event) -> str | None:
    match = _DELETER.search(event.text) if event.kind == "FRAG_JOB_REQUEST" else None
    return match[1] if match else None


def ending(
    native_state: str,
    exit_code: int | None,
    signal: int | None,
    events: Sequence[Event],
    stopped: datetime | None,
    remark: str | None,
) -> tuple[State, str | None]:
    """How a job in Terminated or Error ended, and why."""
    exited = exit_code is not None or signal is not None
    if native_state == "Terminated" and exited:
        return state_of_exit(exit_code, signal), describe_exit(exit_code, signal)
    deleted_by = None
    for event in events:
        if event.kind in _CAUSES:
            return _CAUSES[event.kind]
        # Deleting a job that is already over leaves an event too.
        if (who := deleter(event)) and not (stopped and event.time and event.time > stopped):
            deleted_by = who
            if who not in _OAR_ITSELF:  # OAR deletes as root at a walltime, and logs the cause afterwards
                break
    if deleted_by:
        return State.CANCELLED, f"deleted by {deleted_by}"
    if native_state == "Terminated":
        return State.UNKNOWN, "ended; OAR kept no exit status"
    return State.FAILED, remark or describe_exit(exit_code or None, signal) or "ended in error; OAR gives no cause"
