"""`X`: signals, checkpoints and suspending, where the scheduler has them. `C`: a shell in the job."""

from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from signal import SIGHUP, SIGINT, SIGKILL, SIGTERM, SIGUSR1, SIGUSR2
from typing import TYPE_CHECKING

from oartui.cluster.cluster import Cluster
from oartui.model.action import Action
from oartui.model.job import Job, State
from oartui.schedulers.interface import Capability
from oartui.ui.acting import Deed, named
from oartui.ui.screens.dialogs import Choice, Chooser

if TYPE_CHECKING:
    from oartui.ui.app import MonitorApp

_SIGNALS = (("1", SIGUSR1), ("2", SIGUSR2), ("i", SIGINT), ("t", SIGTERM), ("h", SIGHUP), ("9", SIGKILL))


async def choose_signal(
    host: "MonitorApp", cluster: Cluster, jobs: Sequence[Job], act: Callable[[Deed], Awaitable[None]]
) -> None:
    offers = [
        (Capability.CHECKPOINT, "c", "Ask for a checkpoint", Deed.of(Action.CHECKPOINT)),
        (Capability.SUSPEND, "s", "Suspend, until it is resumed", Deed.of(Action.SUSPEND)),
        *(
            (Capability.SIGNAL, key, f"Send {signal.name}", Deed(f"send {signal.name} to", None, signal))
            for key, signal in _SIGNALS
        ),
    ]
    choices = [
        Choice(label, partial(act, deed), key)
        for needs, key, label, deed in offers
        if needs in cluster.backend.capabilities
    ]
    running = [job for job in jobs if job.state is State.RUNNING]
    if choices and not running:
        host.tell("Only a running job can be signalled or suspended.", "warning")
    elif choices:
        await host.push_screen(Chooser(f"To {named(running)}", choices))
    else:
        host.tell(f"The {cluster.backend.title} scheduler can neither signal nor suspend a job.", "warning")


def open_shell(host: "MonitorApp", cluster: Cluster, job: Job) -> None:
    if Capability.SHELL_IN_JOB not in cluster.backend.capabilities:
        host.tell(str(cluster.backend.lacks(Capability.SHELL_IN_JOB)), "warning")
    elif job.state is not State.RUNNING or job.user != cluster.user:
        host.tell(
            f"A shell opens only in a running job of yours; job {job.id} is {job.user}'s, and {job.state}.", "warning"
        )
    else:
        host.ask(partial(cluster.shell_command, job), lambda argv: host.hand_over(cluster, argv, changes=True))
