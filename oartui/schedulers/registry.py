"""The schedulers that oartui knows, each imported only when it is used."""

from dataclasses import dataclass
from importlib import import_module

from oartui.model.errors import InputError
from oartui.schedulers.interface import Scheduler
from oartui.settings.loading import choices_hint


@dataclass(frozen=True, slots=True)
class Registration:
    module: str
    class_name: str
    command: str | None
    """The program whose presence suggests this scheduler. Without one, it is never chosen unasked."""
    is_a_layer: bool = False
    """It runs on top of another scheduler, which knows more about the same jobs."""


REGISTRY = {
    "oar": Registration("oar", "Oar", "oarstat"),
    "slurm": Registration("slurm", "Slurm", "squeue"),
    "sge": Registration("sge", "GridEngine", "qstat"),
    "pbspro": Registration("pbs", "PbsPro", "qstat"),
    "torque": Registration("pbs", "Torque", "qstat"),
    "moab": Registration("pbs", "Moab", "showq", is_a_layer=True),
    "shell": Registration("shell", "Shell", None),
}
THIS_MACHINE = "shell"


def check_name(name: str) -> str:
    name = name.strip().lower()
    if name not in REGISTRY:
        raise InputError(f"There is no scheduler '{name}'; {choices_hint(name, REGISTRY)}")
    return name


def scheduler_class(name: str) -> type[Scheduler]:
    entry = REGISTRY[check_name(name)]
    found: type[Scheduler] = getattr(import_module(f"oartui.schedulers.{entry.module}"), entry.class_name)
    return found


def name_of(scheduler: Scheduler) -> str | None:
    return next((name for name, entry in REGISTRY.items() if entry.class_name == type(scheduler).__name__), None)
