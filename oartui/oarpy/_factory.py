"""Submission for `JobFactory`. That class is in `oarjob.py` with `Job`, since each creates the other."""

from oartui.model.errors import RefusedError
from oartui.oarpy import _oar
from oartui.schedulers.oar.submit.receipt import parse_receipt

DEFAULT_LOG_BASE = "%jobname%.%jobid%"


def send(arguments: list[str], hold: bool) -> int:
    """Run `oarsub` with a factory's arguments. Returns the new job's id."""
    first, *rest = arguments
    argv = ["oarsub", "--hold"] if hold else ["oarsub"]
    argv.append("--name" if first == "-n" else first)  # OAR 3 has no -n
    with _oar.failing_as("Cannot submit job"):
        reply = _oar.change([*argv, *rest])
        try:
            return int(parse_receipt(reply).ids[0])
        except RefusedError as error:
            about = f"Error={reply.status}:{_oar.status_name(reply.status)}"
            raise _oar.failure(f"Cannot submit job ({about})\n{reply.stderr or error}") from None
