"""How a job ended. `F`, `C` and `Completed` say only that it did."""

from datetime import timedelta
from typing import NamedTuple

from oartui.model.exits import describe_exit, signal_name, state_of_exit
from oartui.model.job import State
from oartui.schedulers.pbs.flavour import PBS_PRO, WALLTIME, Flavour
from oartui.schedulers.pbs.values import count

_SIGNALLED = 256
_TERMINATED = _SIGNALLED + 15


class Outcome(NamedTuple):
    state: State
    reason: str | None = None
    exit_code: int | None = None
    signal: int | None = None


def ending(
    flavour: Flavour, status_text: str, deleted: str | None, used: timedelta | None, walltime: timedelta | None
) -> Outcome:
    """`deleted` is the reason to give if the scheduler says that the job was deleted."""
    status = count(status_text.removeprefix("-"))
    is_overdue = bool(used and walltime and used >= walltime)
    if status and status_text.startswith("-"):
        state, reason = flavour.stops.get(-status, (State.FAILED, f"stopped by {flavour.title} (status -{status})"))
        # Torque 2.5 has a single status for every limit.
        return Outcome(*WALLTIME) if is_overdue and status == 10 else Outcome(state, reason)
    code, signal = (None, status - _SIGNALLED) if status and status > _SIGNALLED else (status, None)
    # Before 22.05, PBS Pro reports the walltime as just the signal that it sent.
    if is_overdue and (deleted or (status or 0) > 128):
        return Outcome(*WALLTIME, code, signal)
    if not deleted and status == _TERMINATED and flavour is not PBS_PRO:
        deleted = "deleted or aborted"
    if deleted:
        return Outcome(State.CANCELLED, f"{deleted} ({signal_name(signal)})" if signal else deleted, code, signal)
    reason_of_exit = None if status == 0 else describe_exit(code, signal) or "ended; its exit status was not kept"
    return Outcome(state_of_exit(code, signal), reason_of_exit, code, signal)
