"""Signals, checkpoints and suspending, where the scheduler has them."""

from functools import partial
from signal import SIGHUP, SIGINT, SIGKILL, SIGTERM, SIGUSR1, SIGUSR2

from oartui.model.action import Action, Order, Signal
from oartui.model.capability import Capability
from oartui.model.job import State
from oartui.ui.actions.orders import give_order, named
from oartui.ui.kit.dialogs import Choice, Chooser
from oartui.ui.kit.job_list import Selection

_SIGNALS = (("1", SIGUSR1), ("2", SIGUSR2), ("i", SIGINT), ("t", SIGTERM), ("h", SIGHUP), ("9", SIGKILL))
_OFFERS: list[tuple[Capability, Choice[Order]]] = [
    (Capability.CHECKPOINT, Choice("c", "Ask for a checkpoint", Action.CHECKPOINT)),
    (Capability.SUSPEND, Choice("s", "Suspend, until it is resumed", Action.SUSPEND)),
    *((Capability.SIGNAL, Choice(key, f"Send {signal.name}", Signal(signal))) for key, signal in _SIGNALS),
]


def choose_signal(selection: Selection) -> None:
    context = selection.context
    running = [job for job in selection.chosen() if job.state is State.RUNNING]
    cluster = context.session.cluster_of(running[0]) if running else context.session.cluster
    choices = [choice for needs, choice in _OFFERS if cluster.offers(needs)]
    if not choices:
        context.tell(f"The {cluster.title} scheduler can neither signal nor suspend a job.", "warning")
    elif not running:
        context.tell("Only a running job can be signalled or suspended.", "warning")
    else:
        context.show(Chooser(f"To {named(running)}", choices), partial(give_order, selection))
