"""`mjobctl` and `canceljob`."""

from oartui.model.action import Action, Order, Signal
from oartui.model.job import Job
from oartui.schedulers.pbs.actions import FamilyOrderSender
from oartui.schedulers.pbs.moab.states import OPERATOR_HOLD
from oartui.schedulers.pbs.queries import Queries
from oartui.transport.base import Reply

_COMMANDS = {
    Action.HOLD: ("mjobctl", "-h", "user"),
    Action.RESUME: ("mjobctl", "-u", "user"),
    Action.DELETE: ("canceljob",),
}


class MoabOrderSender(FamilyOrderSender):
    def __init__(self, order: Order, queries: Queries) -> None:
        super().__init__(order, queries)
        if order is not Action.DELETE:
            self.batch_size = 1  # mjobctl takes one id

    def command(self) -> tuple[str, ...]:
        if isinstance(self.order, Signal):
            return ("mjobctl", "-N", f"signal={self.order.number}")
        return _COMMANDS[self.order]

    def is_held_by_operator(self, job: Job) -> bool:
        return job.native_state == OPERATOR_HOLD

    def confirms(self, reply: Reply, target: str) -> bool:
        return f"job '{target}' cancelled" in reply.stdout
