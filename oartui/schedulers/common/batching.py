"""Until each scheduler has its `Change`."""

from collections.abc import Callable, Iterable, Sequence

from more_itertools import sliced

from oartui.model.action import ActionResult
from oartui.model.errors import CommandTimeoutError, SchedulerError


def act_in_batches(
    ids: Sequence[str], size: int, send: Callable[[Sequence[str]], Iterable[ActionResult]]
) -> list[ActionResult]:
    """Stop at an outage, without losing the answers that came before it."""
    results: list[ActionResult] = []
    for batch in sliced(ids, size):
        try:
            results += send(batch)
        except SchedulerError as error:
            doubt = " The request may still take effect." if isinstance(error, CommandTimeoutError) else ""
            if not results:
                raise type(error)(f"{error}{doubt}") from None
            results += (ActionResult(job_id, False, f"{error}{doubt}") for job_id in batch)
            results += [ActionResult(job_id, False, f"not sent: {error}") for job_id in ids[len(results) :]]
            break
    return results
