"""The schedulers that oartui knows, each imported only when it is used."""

from dataclasses import dataclass
from importlib import import_module

from oartui.config import Settings, choices_hint
from oartui.model.errors import InputError, NoSchedulerError
from oartui.schedulers.base import Scheduler
from oartui.transport.base import Transport


@dataclass(frozen=True, slots=True)
class Registration:
    module: str
    class_name: str
    command: str | None
    """The program whose presence suggests this scheduler. Without one, it is never chosen unasked."""


REGISTRY = {
    "oar": Registration("oar", "Oar", "oarstat"),
    "slurm": Registration("slurm", "Slurm", "squeue"),
    "sge": Registration("sge", "GridEngine", "qstat"),
    "pbspro": Registration("pbs", "PbsPro", "qstat"),
    "torque": Registration("pbs", "Torque", "qstat"),
    "moab": Registration("pbs", "Moab", "showq"),
    "shell": Registration("shell", "Shell", None),
}
THIS_MACHINE = "shell"


def scheduler_class(name: str) -> type[Scheduler]:
    if name not in REGISTRY:
        raise InputError(f"There is no scheduler '{name}'; {choices_hint(name, REGISTRY)}")
    entry = REGISTRY[name]
    found: type[Scheduler] = getattr(import_module(f"{__name__}.{entry.module}"), entry.class_name)
    return found


def open_scheduler(name: str | None, transport: Transport, settings: Settings) -> Scheduler:
    """The scheduler of that name, or else the one that is installed."""
    return scheduler_class(name or _installed(transport))(transport, settings)


def _installed(transport: Transport) -> str:
    commands = {name: entry.command for name, entry in REGISTRY.items() if entry.command}
    for name, command in commands.items():
        if transport.has_command(command):
            return name
    raise NoSchedulerError(
        f"No scheduler found on {transport.host}: looked for {', '.join(commands.values())} on the PATH."
    )
