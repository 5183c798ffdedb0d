"""From options back to a `JobSpec`: those of a script, or those that a job was submitted with."""

import shlex
from contextlib import suppress
from dataclasses import replace
from typing import Any

from oartui.model.errors import ParseError, SchedulerError
from oartui.model.job import Job
from oartui.model.spec import JobSpec, Reading
from oartui.schedulers.sge import log_paths
from oartui.schedulers.sge.notes import Entry, Ledger
from oartui.schedulers.sge.records.accounting import requests_of
from oartui.schedulers.sge.site import Site
from oartui.schedulers.sge.submit.directives import scan
from oartui.schedulers.sge.values.notation import duration, task_ranges
from oartui.schedulers.sge.values.options import Options

_NOT_RECOVERED = ("-t", "-tc", "-h", "-hold_jid", "-hold_jid_ad", "-a", "-dl")


def read_directives(text: str, site: Site) -> Reading:
    found = scan(text)
    spec, _ = _spec_of(found.options, site)
    return Reading(spec=spec, notes=(*found.faults, *found.notes))


def _spec_of(options: Options, site: Site) -> tuple[JobSpec, Options]:
    """The fields that the options come to, and the options that no field stands for."""
    rest = Options(options.words())
    rest.drop("-N", "-q", "-P", "-wd", "-o", "-e", "-h")
    spec = JobSpec(
        name=options.get("-N"),
        queue=options.get("-q"),
        project=options.get("-P"),
        workdir=options.get("-wd") if options.get("-wd") != "." else None,
        stdout=log_paths.written_path(options, "-o"),
        stderr=None if options.is_on("-j") else log_paths.written_path(options, "-e"),
        walltime=duration(options.resources.get("h_rt")),
        hold="-h" in options,
    )
    if spec.walltime:
        rest.drop_resources("h_rt")
    with suppress(ParseError):
        tasks = task_ranges(options.get("-t") or "")[0]
        spec = replace(spec, array=len(tasks) if tasks == range(1, len(tasks) + 1) else None)
    with suppress(SchedulerError):  # qconf is not needed for the other fields
        spec = _with_resources(spec, options, site)
    return spec, rest


def _with_resources(spec: JobSpec, options: Options, site: Site) -> JobSpec:
    shape = site.shape(options)
    if shape is None:
        return spec
    nodes, cores = shape
    amounts: dict[str, Any] = {}
    if "-pe" in options:
        amounts["cores"] = cores
        amounts["nodes"] = nodes if nodes > 1 else None
    for kind in ("memory", "gpus"):
        total = site.total(kind, options, nodes * cores, nodes)
        if total and total % nodes == 0:
            amounts[kind] = total // nodes
    # They stay among the options too, where they tell a plan which spelling this job used.
    return replace(spec, **amounts)


def recover(job: Job, ledger: Ledger, site: Site) -> Reading:
    values = ledger.recall(job.array_id or job.id, job.submitted) or {"seen": requests_of(job.raw or {}).words()}
    options = Entry(values).options
    options.drop(*_NOT_RECOVERED)
    spec, rest = _spec_of(options, site)
    script = values.get("script")
    spec = replace(
        spec,
        script=script,
        args=tuple(values.get("args", ())) if script else (),
        command=None if script else values.get("command"),
        name=spec.name or job.name,
        project=spec.project or job.project,
        workdir=spec.workdir or job.workdir,
        options=tuple(shlex.join(phrase) for phrase in rest.phrases()),
    )
    if "command" not in values:
        return Reading(spec=spec, notes=("Grid Engine does not say what this job ran.",))
    if "sent" not in values:
        return Reading(spec=spec, notes=("Its variables and mail options were not recovered.",))
    return Reading(spec=spec)
