"""What the steps of one operation share: its turn, and what they have to tell."""

from collections.abc import Iterable, Sequence

from oartui.model.action import Action
from oartui.model.errors import OartuiError, RefusedError
from oartui.model.job import Job
from oartui.rerun.graph import Graph, names_of
from oartui.rerun.orders import Effect, order
from oartui.rerun.outcome import Outcome
from oartui.rerun.rows import Attempt, Kind, Status
from oartui.rerun.turn import Turn
from oartui.schedulers.lookup import Lookup


class Work:
    def __init__(self, lookup: Lookup, turn: Turn, remarks: Sequence[str] = ()) -> None:
        self.lookup = lookup
        self.turn = turn
        self.outcome = Outcome(turn.key)
        self.remarks = list(remarks)
        self.left_held: dict[str, str] = {}
        """By job, the sentence that tells the user why it stays held."""

    def replaced(self) -> list[Attempt]:
        """Return the attempts that this operation has sent a new job for."""
        sent = (each for each in self.turn.submissions.values() if each.status is Status.SENT)
        return [old for each in sent for old in each.old if old]

    def behind_a_replaced_job(self, jobs: Sequence[Job], graph: Graph) -> list[Job]:
        replaced = names_of(self.replaced())
        return [job for job in jobs if not graph.upstream(job).isdisjoint(replaced)]

    def order(self, action: Action, jobs: Iterable[Job]) -> Effect:
        return order(action, list(jobs), self.lookup, self.turn)

    def fail(self, error: OartuiError) -> None:
        """Nothing that a replacement has done so far is final, so after a failure it goes back to the old jobs."""
        self.outcome.errors.append(error)
        if self.turn.operation.kind is Kind.REPLACEMENT:
            self.turn.save(is_undoing=True)

    def leave_held(self, ids: Iterable[str], sentence: str) -> None:
        self.left_held.update(dict.fromkeys(ids, sentence))
        self.outcome.errors.append(RefusedError(sentence))
