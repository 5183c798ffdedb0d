"""The way between what is typed into the form and a `JobSpec`."""

import shlex
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any

from oartui.model.sizes import GIB, MIB, size_text
from oartui.model.spec import JobSpec
from oartui.model.tasks import ranges_text
from oartui.model.times import typed_duration
from oartui.model.wording import counted, long_duration
from oartui.submission.checks import check_array, check_count, check_memory, check_walltime

YES = "yes"
VARIABLE = "var:"


_TEXTS = ("template", "name", "queue", "project", "workdir", "stdout", "stderr")


@dataclass(slots=True)
class Draft:
    """Outlives the screen, so that leaving the form loses nothing."""

    values: dict[str, str] = field(default_factory=dict)
    given: dict[str, str] = field(default_factory=dict)
    """What the script or template sets. A field that still holds this is not sent."""
    variables: Sequence[str] = ()
    title: str = "New job"
    notes: Sequence[str] = ()
    error: str | None = None
    is_sending: bool = False
    rows_sent: Counter[str] = field(default_factory=Counter)
    """The rows of an unfinished sweep that went in, or may have."""
    stops: bool = False
    """The user has asked a sweep to stop."""
    defaults: Mapping[str, str] = field(default_factory=dict)
    """From the settings. A script's own values come before them."""
    options: Sequence[str] = ()
    """As they were recovered, which the one line of the field cannot always spell."""

    def chosen(self) -> dict[str, str]:
        return {name: text for name, text in self.values.items() if text.strip() and text != self.given.get(name)}

    def typed_variables(self) -> dict[str, str]:
        chosen = self.chosen()
        return {name: chosen[VARIABLE + name] for name in self.variables if VARIABLE + name in chosen}

    def request(self) -> tuple[dict[str, str], dict[str, str]]:
        """All that decides what would be sent. A review is good only for as long as this stays the same."""
        return self.chosen(), self.typed_variables()

    def take(self, given: dict[str, str], variables: Sequence[str], being_typed: str) -> None:
        """Fill in what another script or template sets, wherever the user has not chosen otherwise."""
        chosen = self.chosen()
        for name, default in self.defaults.items():
            if name in given and name not in self.given and chosen.get(name) == default:
                del chosen[name]
            elif name in self.given and name not in given:
                chosen.setdefault(name, default)
        typed = self.values.get(being_typed, "")
        if being_typed in self.given and being_typed in given and not typed.strip():
            chosen[being_typed] = typed  # it is not filled again under the user's fingers
        self.values = {**given, **chosen}
        self.given = given
        self.variables = variables

    def spec(self) -> JobSpec:
        """Without what is to run, which takes a look at the disk."""
        typed = {name: text.strip() for name, text in self.chosen().items()}
        texts: dict[str, Any] = {name: typed.get(name) for name in _TEXTS}
        options = typed.get("options", "")
        return JobSpec(
            **texts,
            variables=self.typed_variables(),
            nodes=check_count(typed.get("nodes"), "nodes"),
            cores=check_count(typed.get("cores"), "cores"),
            gpus=check_count(typed.get("gpus"), "gpus"),
            memory=check_memory(typed.get("memory")),
            walltime=check_walltime(typed.get("walltime")),
            array=check_array(typed.get("array")),
            after=typed.get("after", "").replace(",", " ").split(),
            after_ok=typed.get("after_ok", "").replace(",", " ").split(),
            hold="hold" in typed,
            options=self.options if options == " ".join(self.options) else list(filter(None, [options])),
        )


def values_of(spec: JobSpec) -> dict[str, str]:
    command = spec.command if isinstance(spec.command, str) else shlex.join(spec.command or ())
    values = {
        **{name: getattr(spec, name) for name in (*_TEXTS, "nodes", "cores", "gpus")},
        "command": command or shlex.join([*([str(spec.script)] if spec.script else []), *spec.args]),
        "memory": _typed_memory(spec.memory) if isinstance(spec.memory, int) else spec.memory,
        "walltime": typed_duration(spec.walltime) if isinstance(spec.walltime, timedelta) else spec.walltime,
        "array": _typed_tasks(spec.array),
        "after": " ".join(spec.after),
        "after_ok": " ".join(spec.after_ok),
        "hold": YES if spec.hold else "",
        "options": " ".join(spec.options),
        **{VARIABLE + name: value for name, value in spec.variables.items()},
    }
    return {name: str(value) for name, value in values.items() if value}


def _typed_memory(size: int) -> str:
    return size_text(size, {"M": MIB, "G": GIB})


def _typed_tasks(tasks: int | str | Sequence[int] | None) -> int | str | None:
    if tasks is None or isinstance(tasks, int | str):
        return tasks
    return f"{tasks[0]}," if len(tasks) == 1 else ranges_text(tasks)  # a lone number would be a count


def totals(values: Mapping[str, str]) -> str:
    """Raises `InputError` for a value that cannot be read."""
    typed = {name: text.strip() for name, text in values.items() if text.strip()}
    nodes = check_count(typed.get("nodes"), "nodes")
    amounts = []
    for name, noun in (("cores", "core"), ("gpus", "GPU")):
        each = check_count(typed.get(name), name)
        if each and nodes and nodes > 1:
            amounts.append(f"{nodes} × {each} = {counted(nodes * each, noun)}")
        elif each:
            amounts.append(counted(each, noun))
    if nodes and not amounts:
        amounts.append(counted(nodes, "node"))
    parts = [", ".join(amounts)] if amounts else []
    if walltime := check_walltime(typed.get("walltime")):
        parts.append(f"for up to {long_duration(walltime)}")
    if tasks := check_array(typed.get("array")):
        parts.append(f"in each of {counted(tasks if isinstance(tasks, int) else len(tasks), 'task')}")
    text = " ".join(parts)
    return text[:1].upper() + text[1:]
