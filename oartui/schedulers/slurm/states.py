"""Slurm's states, reasons and exit codes in our terms."""

import re
from functools import lru_cache
from typing import NamedTuple

from oartui.model.exits import describe_exit, split_wait_status
from oartui.model.job import State
from oartui.schedulers.slurm.values import ABSENT, number

_STATES: dict[str, tuple[State, str | None]] = {
    "PENDING": (State.PENDING, None),
    "REQUEUED": (State.PENDING, "is being requeued"),
    "REQUEUE_FED": (State.PENDING, "is being requeued"),
    "REQUEUE_HOLD": (State.HELD, "requeued and held"),
    "SPECIAL_EXIT": (State.HELD, "requeued and held for its exit code"),
    "RESV_DEL_HOLD": (State.HELD, "held, since its reservation was deleted"),
    "RUNNING": (State.RUNNING, None),
    "CONFIGURING": (State.RUNNING, "its nodes are being prepared"),
    "RESIZING": (State.RUNNING, "is changing size"),
    "SIGNALING": (State.RUNNING, None),
    "SUSPENDED": (State.SUSPENDED, None),
    "STOPPED": (State.SUSPENDED, "stopped by SIGSTOP"),
    "COMPLETING": (State.FINISHING, None),
    "STAGE_OUT": (State.FINISHING, "its files are being copied out"),
    "COMPLETED": (State.COMPLETED, None),
    "FAILED": (State.FAILED, None),
    "CANCELLED": (State.CANCELLED, "deleted"),
    "REVOKED": (State.CANCELLED, "started on another cluster"),
    "TIMEOUT": (State.TIMEOUT, "hit its walltime"),
    "DEADLINE": (State.TIMEOUT, "missed its deadline"),
    "OUT_OF_MEMORY": (State.OUT_OF_MEMORY, "ran out of memory"),
    "PREEMPTED": (State.PREEMPTED, "gave way to a job of higher priority"),
    "NODE_FAIL": (State.NODE_FAIL, "one of its nodes failed"),
    "BOOT_FAIL": (State.NODE_FAIL, "could not start: a node did not boot"),
}
_HELD = {
    "JobHeldUser": "held",
    "JobHeldAdmin": "held by an administrator",
    "JobHoldMaxRequeue": "held: requeued too many times",
    "job requeued in held state": "requeued and held",
    "launch failed requeued held": "held after it failed to start",
    "user env retrieval failed requeued held": "held: its login environment could not be read",
}
_BLOCKED = {
    "DependencyNeverSatisfied": "its dependency can never be met",
    "PartitionTimeLimit": "asks for more time than its partition allows",
    "PartitionNodeLimit": "asks for a number of nodes that its partition cannot give",
    "PartitionConfig": "asks for more than its partition allows",
    "BadConstraints": "no node fits its constraints",
    "InvalidAccount": "its account is not valid",
    "InvalidQOS": "its QOS is not valid",
    "AccountNotAllowed": "its account may not use this partition",
    "QOSNotAllowed": "its QOS may not use this partition",
}
_WAITING = {
    "Resources": "waits for resources",
    "Priority": "waits behind jobs of higher priority",
    "Dependency": "waits for another job",
    "BeginTime": "waits for its start time",
    "JobArrayTaskLimit": "waits for other tasks of its array",
    "Licenses": "waits for a licence",
    "Reservation": "waits for its reservation",
    "PartitionDown": "its partition is down",
    "PartitionInactive": "its partition is inactive",
    "NodeDown": "a node that it needs is down",
    "Cleaning": "waits for its last run to be cleaned up",
    "Prolog": "waits for its nodes to be prepared",
    "ReqNodeNotAvail": "waits for nodes that are down or reserved",
    "Nodes required for job are DOWN": "waits for nodes that are down or reserved",
}
_LIMIT = re.compile(r"(QOS|Assoc|Max)\w+")
_FAILED_DEPENDENCY = re.compile(r"(\w+):([0-9]+(?:_[0-9]+)?)[^,?(]*\(failed\)")
_LOG_NOT_OPENED = 53  # what is left of Slurm's own error number, 4021, when it is taken for a signal
_LAST_SIGNAL = 64


class Standing(NamedTuple):
    state: State
    reason: str | None
    exit_code: int | None = None
    signal: int | None = None


def state_of(native: str) -> State:
    return _STATES.get(native.partition(" ")[0], (State.UNKNOWN,))[0]


@lru_cache(1024)
def standing(native: str, reason: str, status: str, dependency: str, has_run: bool) -> Standing:
    state, words = _STATES.get(native, (State.UNKNOWN, None))
    if native == "PENDING":
        return _waiting(reason, dependency)
    if state is State.FAILED and not has_run:
        return Standing(state, "could not start" + ("" if reason in ABSENT else f": {_BLOCKED.get(reason, reason)}"))
    if not has_run or state not in (State.COMPLETED, State.FAILED, State.TIMEOUT, State.CANCELLED, State.PREEMPTED):
        return Standing(state, words)
    code, signal = _exit(status)
    if signal == _LOG_NOT_OPENED and state is State.FAILED:
        return Standing(state, "could not start: its log could not be opened")
    if code == 0 and state is not State.COMPLETED:
        code = None  # Slurm's way of saying nothing
    if signal and signal > _LAST_SIGNAL:
        signal = None
    return Standing(state, describe_exit(code, signal) if state is State.FAILED else words, code, signal)


def _exit(status: str) -> tuple[int | None, int | None]:
    """squeue gives a wait status up to 22.05; later ones and sacct give `code:signal`."""
    first, colon, second = status.partition(":")
    code = number(first)
    if colon:
        return (None, signal) if (signal := number(second)) else (code, None)
    return (None, None) if code is None or code > 0xFFFF else split_wait_status(code)


def _waiting(reason: str, dependency: str) -> Standing:
    first, comma, _ = reason.partition(",")  # some go on with a list of nodes
    if comma and "JobHeld" in reason:
        return Standing(State.UNKNOWN, "squeue lists held and waiting tasks as one")
    if words := _HELD.get(first) or _HELD.get(first.replace("_", " ")):
        return Standing(State.HELD, words)
    if first == "DependencyNeverSatisfied" and (failed := _FAILED_DEPENDENCY.search(dependency)):
        outcome = "did not fail" if failed[1] == "afternotok" else "did not succeed"
        return Standing(State.BLOCKED, f"can never start: {failed[2]} {outcome}")
    if first in _BLOCKED:
        return Standing(State.BLOCKED, _BLOCKED[first])
    if limit := _LIMIT.fullmatch(first):
        whose = "its QOS" if limit[1] == "QOS" else "its account"
        if "PerJob" in first:
            return Standing(State.BLOCKED, f"asks for more than {whose} allows ({first})")
        return Standing(State.PENDING, f"waits at a limit of {whose} ({first})")
    return Standing(State.PENDING, None if first in ABSENT else _WAITING.get(first, reason))
