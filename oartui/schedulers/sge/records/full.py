"""The full records of `qstat -xml -j`.

Variants nest and name list items differently, so only the fields and their innermost values are looked at.
"""

import re
from dataclasses import dataclass, field
from datetime import datetime
from itertools import pairwise
from typing import Any

from oartui.model.errors import ParseError, SchedulerError
from oartui.model.job import Usage
from oartui.model.text import excerpt, one_line
from oartui.schedulers.common.values import whole_number
from oartui.schedulers.sge.usage import usage_of
from oartui.schedulers.sge.values.notation import epoch, unescaped
from oartui.schedulers.sge.values.options import Options

_FIELD = re.compile(r"<(JB_\w+)>")
_LEAF = re.compile(r"<(\w+)>([^<]*)</\1>")
_ORIGIN = re.compile(r"<VA_variable>__SGE_PREFIX__O_(HOME|WORKDIR)</VA_variable>\s*<VA_value>([^<]*)<")
_PRIVATE = ("JB_env_list", "JB_submission_command_line")
_STAMP = re.compile(r"^[0-9/-]+ [0-9:.]+ \[[0-9:]+\]: (error: )?")
_BINARY_BIT = 64
_ARRAY_BIT = 128

Leaves = list[tuple[str, str]]


@dataclass(frozen=True, slots=True)
class Task:
    """One that has started, or has tried to."""

    started: datetime | None = None
    usage: Usage | None = None
    error: str | None = None
    raw: Leaves = field(default_factory=list)


@dataclass(slots=True)
class Record:
    fields: dict[str, Any]
    """Text, or for a list its innermost names and values."""
    origin: dict[str, str]
    """The HOME and WORKDIR of the submission."""
    tasks: dict[int, Task]
    messages: list[str] = field(default_factory=list)
    """The scheduler's, on why the job waits."""

    def text(self, name: str) -> str | None:
        value = self.fields.get(name)
        return value if value and isinstance(value, str) else None

    def items(self, name: str, leaf: str) -> list[str]:
        value = self.fields.get(name)
        return [text for key, text in value if key == leaf] if isinstance(value, list) else []

    @property
    def submitted(self) -> datetime | None:
        return epoch(self.text("JB_submission_time"))

    @property
    def is_binary(self) -> bool:
        return self._is(_BINARY_BIT, "JB_is_binary")

    @property
    def task_range(self) -> str | None:
        """`FIRST-LAST:STEP`, if it is an array."""
        tasks = self._range("JB_ja_structure")
        return "{}-{}:{}".format(*tasks) if len(tasks) == 3 and self._is(_ARRAY_BIT, "JB_is_array") else None

    def _is(self, kind: int, flag: str) -> bool:
        return bool((whole_number(self.text("JB_type")) or 0) & kind) or self.text(flag) == "true"

    def _range(self, name: str) -> tuple[str, ...]:
        return tuple(value for leaf in ("RN_min", "RN_max", "RN_step") for value in self.items(name, leaf)[:1])

    def options(self) -> Options:
        """Those of qsub that would ask for the same."""
        options = Options()
        for flag, name in (("-N", "JB_job_name"), ("-P", "JB_project"), ("-wd", "JB_cwd")):
            if value := self.text(name):
                options.add(flag, value)
        for flag, name in (("-o", "JB_stdout_path_list"), ("-e", "JB_stderr_path_list"), ("-S", "JB_shell_list")):
            for path in self.items(name, "PN_path")[:1]:
                options.add(flag, f":{path}" if ":" in path else path)
        if self.text("JB_merge_stderr") == "true":
            options.add("-j", "y")
        environment = self.text("JB_pe")
        slots = self._range("JB_pe_range")
        if environment and len(slots) > 1:
            options.add("-pe", environment, slots[0] if slots[0] == slots[1] else f"{slots[0]}-{slots[1]}")
        for kind in ("hard", "soft"):
            names = self.items(f"JB_{kind}_resource_list", "CE_name")
            values = self.items(f"JB_{kind}_resource_list", "CE_stringval")
            for name, value in zip(names, values, strict=False):
                options.read([f"-{kind}", "-l", f"{name}={value}"])
            if queues := self.items(f"JB_{kind}_queue_list", "QR_name"):
                options.read([f"-{kind}", "-q", ",".join(queues)])
        if limit := whole_number(self.text("JB_ja_task_concurrency")):
            options.add("-tc", str(limit))
        return options


def parse_records(text: str) -> dict[str, Record]:
    """By job number. Unknown jobs are left out."""
    if "<unknown_jobs" in text[:1000]:
        return {}
    if "<comunication_error" in text[:1000]:  # so spelled, and with exit status 0
        raise SchedulerError(f"qstat failed: {one_line(dict(_leaves(text)).get('AN_text', 'qmaster does not answer'))}")
    jobs, end, messages = text.partition("</djob_info>")
    if not end or "<djob_info" not in jobs:
        raise ParseError(f"Cannot read the reply of qstat -j: {excerpt(text)}.")
    pieces = (piece.partition("</JB_job_number>") for piece in jobs.split("<JB_job_number>")[1:])
    records = {number: _record(number, body) for number, _, body in pieces}
    _hand_out(messages, records)
    return records


def _leaves(text: str) -> Leaves:
    return [(name, unescaped(value)) for name, value in _LEAF.findall(text)]


def _record(number: str, text: str) -> Record:
    record = Record(fields={"JB_job_number": number}, origin={}, tasks={})
    position = 0
    while match := _FIELD.search(text, position):
        name = match[1]
        start = match.end()
        position = max(text.find(f"</{name}>", start), start)
        body = text[start:position]
        if name in _PRIVATE:
            record.origin.update((key, unescaped(value)) for key, value in _ORIGIN.findall(body))
        elif name == "JB_ja_tasks":
            record.tasks = _tasks(_leaves(body))
        else:
            record.fields[name] = _leaves(body) if "<" in body else unescaped(body)
    return record


def _tasks(leaves: Leaves) -> dict[int, Task]:
    starts = [place for place, (name, _) in enumerate(leaves) if name == leaves[0][0]]
    tasks = {}
    for start, end in zip(starts, [*starts[1:], None], strict=False):
        own = leaves[start:end]
        fields = dict(own)
        used = {name: value for (kind, name), (_, value) in pairwise(own) if kind == "UA_name"}
        usage = usage_of(used) if used else None
        error = _STAMP.sub("", fields.get("QIM_message", "")).strip() or None
        number = whole_number(fields.get("JAT_task_number")) or 0
        tasks[number] = Task(started=epoch(fields.get("JAT_start_time")), usage=usage, error=error, raw=own)
    return tasks


def _hand_out(text: str, records: dict[str, Record]) -> None:
    """Each message follows the numbers of its jobs. One without numbers is about all."""
    numbers: list[str] = []
    general: list[str] = []
    for name, value in _leaves(text):
        if name == "ULNG_value":
            numbers.append(value)
        elif name == "MES_message":
            if not numbers:
                general.append(value)
            for number in numbers:
                if number in records:
                    records[number].messages.append(value)
            numbers = []
    general = [message for message in general if "turned off" not in message][:3]
    for record in records.values():
        record.messages += general
