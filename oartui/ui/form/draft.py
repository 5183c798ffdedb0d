"""The form's fields, and the way between what is typed in them and a `JobSpec`."""

import shlex
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any

from oartui.model.spec import JobSpec
from oartui.model.tasks import ranges_text
from oartui.model.times import typed_duration
from oartui.model.wording import counted, long_duration
from oartui.schedulers.interface import Capability, Scheduler
from oartui.submission.checks import check_array, check_count, check_memory, check_walltime

YES = "yes"
VARIABLE = "var:"


@dataclass(frozen=True, slots=True)
class Entry:
    name: str
    label: str
    hint: str
    share: int = 1
    """In thirds of the row."""
    needs: Capability | None = None
    is_switch: bool = False


ROWS = (
    (
        Entry("command", "Run", "A command, or a script with its arguments.", share=2),
        Entry("template", "Template", "Instead of a command: a template's name, or a .j2 file."),
    ),
    (
        Entry("name", "Name", "A name for the job."),
        Entry("queue", "Queue", "Empty leaves it to the site.", needs=Capability.QUEUES),
        Entry("project", "Project", "The project or account to charge.", needs=Capability.PROJECTS),
    ),
    (
        Entry("nodes", "Nodes", "One, if only cores are given.", needs=Capability.SEVERAL_NODES),
        Entry("cores", "Cores", "Per node."),
        Entry("gpus", "GPUs", "Per node.", needs=Capability.GPUS),
    ),
    (
        Entry("walltime", "Walltime", "2h, 90m, 1d12h or 2:30:00."),
        Entry("memory", "Memory", "Per node: 16G or 500M.", needs=Capability.MEMORY),
        Entry("array", "Array", "How many tasks, or which: 3,7,10-12. Each finds its number in $OARTUI_TASK."),
    ),
    (Entry("workdir", "Folder", "Where the job runs; empty is the current folder.", share=3),),
    (Entry("stdout", "Stdout", "A log file, from the job's folder.", share=3),),
    (Entry("stderr", "Stderr", "A log file; it may be the same one.", share=3),),
    (
        Entry("after", "After", "Start once these jobs have ended, however they did."),
        Entry("after_ok", "After OK", "Start once these jobs have completed.", needs=Capability.AFTER_OK),
        Entry("hold", "Hold", "Space switches it. A held job waits until it is resumed.", is_switch=True),
    ),
    (Entry("options", "Options", "For the scheduler, as on its command line:", share=3),),
    (
        Entry(
            "sweep",
            "Sweep",
            "A CSV or TSV file: one job per row, whose columns fill the template's variables.",
            share=2,
        ),
        Entry(
            "interactive",
            "Interactive",
            "Space switches it. Opens a shell on the resources, with Run left empty.",
            needs=Capability.INTERACTIVE,
            is_switch=True,
        ),
    ),
)
_TEXTS = ("template", "name", "queue", "project", "workdir", "stdout", "stderr")


def rows_for(backend: Scheduler) -> list[list[Entry]]:
    rows = ([entry for entry in row if entry.needs is None or entry.needs in backend.capabilities] for row in ROWS)
    return [row for row in rows if row[0].name != "options" or backend.options_example]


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
            options=self.options if options == " ".join(self.options) else [options] * bool(options),
        )


def values_of(spec: JobSpec) -> dict[str, str]:
    command = spec.command if isinstance(spec.command, str) else shlex.join(spec.command or ())
    tasks = spec.array
    values = {
        **{name: getattr(spec, name) for name in (*_TEXTS, "nodes", "cores", "gpus")},
        "command": command or shlex.join([*([str(spec.script)] if spec.script else []), *spec.args]),
        "memory": _typed_memory(spec.memory) if isinstance(spec.memory, int) else spec.memory,
        "walltime": typed_duration(spec.walltime) if isinstance(spec.walltime, timedelta) else spec.walltime,
        # A lone number would be a count.
        "array": tasks
        if tasks is None or isinstance(tasks, int | str)
        else ranges_text(tasks) + "," * (len(tasks) == 1),
        "after": " ".join(spec.after),
        "after_ok": " ".join(spec.after_ok),
        "hold": YES * spec.hold,
        "options": " ".join(spec.options),
        **{VARIABLE + name: value for name, value in spec.variables.items()},
    }
    return {name: str(value) for name, value in values.items() if value}


def _typed_memory(size: int) -> str:
    return f"{size >> 30}G" if size % (1 << 30) == 0 else f"{-(-size >> 20)}M"


def totals(values: Mapping[str, str]) -> str:
    """Raises `InputError` for a value that cannot be read."""
    nodes, cores, gpus = (
        check_count(values.get(name, "").strip() or None, name) for name in ("nodes", "cores", "gpus")
    )
    walltime, tasks = (
        check_walltime(values.get("walltime", "").strip() or None),
        check_array(values.get("array", "").strip() or None),
    )
    amounts = [
        f"{nodes} × {each} = " * ((nodes or 1) > 1) + counted((nodes or 1) * each, noun)
        for each, noun in ((cores, "core"), (gpus, "GPU"))
        if each
    ]
    parts = [
        ", ".join(amounts) or (nodes and counted(nodes, "node")),
        walltime and f"for up to {long_duration(walltime)}",
        tasks and f"in each of {counted(tasks if isinstance(tasks, int) else len(tasks), 'task')}",
    ]
    text = " ".join(part for part in parts if part)
    return text[:1].upper() + text[1:]
