"""The changes that a user asks for when a job is run again."""

from collections.abc import Mapping
from dataclasses import fields, replace
from typing import Any

from oartui.model.errors import InputError
from oartui.model.option_fields import OptionFields
from oartui.model.spec import JobSpec
from oartui.schedulers.interface import Scheduler
from oartui.submission.draft import differences
from oartui.submission.recover import Rerun

_WHAT_RUNS = {"command": None, "script": None, "template": None, "script_text": None}
_SET_BY_OPTIONS = (
    "name", "queue", "project", "nodes", "cores", "gpus", "memory", "walltime", "workdir", "stdout", "stderr",
)  # fmt: skip


def with_changes(rerun: Rerun, changes: Mapping[str, Any], scheduler: Scheduler) -> Rerun:
    """`options` and `variables` are added to the job's; any other value replaces its own."""
    if unknown := changes.keys() - {each.name for each in fields(JobSpec) if each.repr}:
        raise InputError(f"A job has no {unknown.pop()} to change.")
    spec = rerun.spec
    values = dict(changes)
    if "options" in values:
        more = [values["options"]] if isinstance(values["options"], str) else values["options"]
        values["options"] = scheduler.option_fields.added(spec.options, more)
        asked = scheduler.read_options(more)
        values = {**{name: None for name in _SET_BY_OPTIONS if getattr(asked, name)}, **values}
    if "variables" in values:
        values["variables"] = {**spec.variables, **values["variables"]}
    if values.keys() & _WHAT_RUNS.keys():
        values = {**_WHAT_RUNS, **values}
        if not values["template"]:
            values["variables"] = {}
        if values["command"]:
            values["args"] = ()
    return replace(rerun, spec=replace(spec, **values))


def describe_changes(original: Rerun, changed: Rerun, option_fields: OptionFields) -> list[str]:
    """Return sentences on how the new job will differ from the old. There are none if it is the same job."""
    return differences(original.spec, changed.spec, option_fields)
