"""From a script's directives, or from a past job, back to a `JobSpec`."""

import re
from dataclasses import replace

from oartui.model.job import Job
from oartui.model.spec import JobSpec, Reading
from oartui.schedulers.oar.log_paths import log_pattern
from oartui.schedulers.oar.records.asked import alternatives_of, types_of
from oartui.schedulers.oar.records.fields import Record
from oartui.schedulers.oar.submit import directives
from oartui.schedulers.oar.values.resources import GPU_LEVELS, NODE_LEVELS, Group, Wanted, parse_request
from oartui.schedulers.oar.values.task_number import is_numbered, task_number

_SITES_ADDITIONS = re.compile(r"\((.*)\) AND (?:drain|desktop_computing|besteffort|deploy) ?= ?'(?:YES|NO)'", re.DOTALL)
_SITES_ALONE = re.compile(r"(?:drain|desktop_computing|besteffort|deploy) ?= ?'(?:YES|NO)'")
_NOT_IN_THE_RECORD = {
    "--notify": "its notification",
    "--checkpoint": "its checkpoint",
    "-r": "its reservation",
    "--reservation": "its reservation",
}


def _per_node(wanted: Wanted) -> JobSpec:
    """The counts, if the request is one plain hierarchy of nodes."""
    nodes = wanted.total(NODE_LEVELS) if len(wanted.groups) == 1 else None
    if not nodes:
        return JobSpec(walltime=wanted.walltime)
    cores = wanted.total(("core",))
    gpus = wanted.total(GPU_LEVELS)
    return JobSpec(nodes=nodes, cores=cores and cores // nodes, gpus=gpus and gpus // nodes, walltime=wanted.walltime)


def read_directives(text: str) -> Reading:
    options, notes = directives.scan(text)
    requests = options.values.get("-l", [])
    wanted = parse_request(requests[0]) if len(requests) == 1 else None
    spec = replace(
        _per_node(wanted or Wanted()),
        name=options.last("--name"),
        queue=options.last("-q"),
        project=options.last("--project"),
        workdir=options.last("-d"),
        stdout=options.last("-O"),
        stderr=options.last("-E"),
        array=int(options.last("--array") or 0) or None,
        after=tuple(options.values.get("-a", ())),
        hold="--hold" in options.values,
    )
    return Reading(spec=spec, notes=tuple(notes))


def recover(job: Job) -> Reading:
    record = Record(dict(job.raw or {}))
    spec, options = _resources(alternatives_of(record), job)
    options += [f"-t {kind}" for kind in types_of(record)]
    condition = record.text("properties") or ""
    while added := _SITES_ADDITIONS.fullmatch(condition):
        condition = added[1]
    if condition and not _SITES_ALONE.fullmatch(condition):
        options.append(f"-p {condition}")
    command = record.text("command") or ""
    number = task_number(command, record.number("array_index")) if is_numbered(command) else job.array_index
    asked = (record.text("initial_request") or "").replace(command, "").split()
    spec = replace(
        spec,
        command=job.command,
        name=job.name,
        queue=job.queue if job.queue != "default" else None,
        project=job.project if job.project != "default" else None,
        workdir=job.workdir,
        stdout=log_pattern(record.text("stdout_file"), job, "stdout"),
        stderr=log_pattern(record.text("stderr_file"), job, "stderr"),
        array=(number,) if number else None,
        options=tuple(options),
    )
    lost = [what for flag, what in _NOT_IN_THE_RECORD.items() if flag in asked]
    if not job.command:
        lost.insert(0, "its command, since it had none")
    return Reading(spec=spec, notes=tuple(lost))


def _resources(alternatives: list[Wanted], job: Job) -> tuple[JobSpec, list[str]]:
    written = [replace(wanted, groups=tuple(group.as_asked() for group in wanted.groups)) for wanted in alternatives]
    if not written:
        return JobSpec(walltime=job.walltime), []
    if len(written) > 1:
        return JobSpec(), [f"-l {wanted}" for wanted in written]
    [wanted] = written
    spec = replace(_per_node(wanted), gpus=None, walltime=job.walltime)
    if not wanted.groups or (spec.nodes and _is_nodes_and_cores(wanted.groups[0])):
        return spec, []
    request = str(replace(wanted, walltime=None))
    is_oars_default = request == "/resource_id=1"
    return JobSpec(walltime=job.walltime), [] if is_oars_default else [f"-l {request}"]


def _is_nodes_and_cores(group: Group) -> bool:
    top, *below = (name for name, _ in group.levels)
    return not group.condition and top in NODE_LEVELS and below in ([], ["core"])
