"""A spec that submits a past job again."""

import re
import shlex
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from oartui.model.job import Job
from oartui.model.spec import JobSpec, Reading
from oartui.schedulers.common.values import whole_number
from oartui.schedulers.slurm.log_paths import default_pattern
from oartui.schedulers.slurm.notes import SlurmNotes
from oartui.schedulers.slurm.submit.options import as_words, from_phrases
from oartui.schedulers.slurm.values import given

_WRAPPED = "#!/bin/sh\n# This script was created by sbatch --wrap.\n\n"
_OPTIONS = {
    "QOS": "qos", "Feature": "constraint", "Constraints": "constraint", "Reservation": "reservation",
    "Licenses": "licenses", "ReqNodes": "nodelist",
}  # fmt: skip


def as_submitted(job: Job, kept: Mapping[str, Any]) -> Reading:
    """For a job that oartui sent itself."""
    spec = JobSpec(**kept, workdir=job.workdir)
    options = from_phrases(spec.options)
    again = {name: value for name, value in options.items() if name not in ("array", "dependency", "hold")}
    words = spec.options if again == options else as_words(again)
    return Reading(spec=replace(spec, options=tuple(words)))


def as_reported(
    job: Job, spec: JobSpec, known: SlurmNotes, stored: str | None, find_file: Callable[[str], str | None]
) -> Reading:
    """For any other job. `spec` has what every scheduler knows."""
    raw = job.raw or {}
    nodes = job.node_count or 1
    options = [f"--{name}={raw[field]}" for field, name in _OPTIONS.items() if given(raw.get(field, ""))]
    tasks = whole_number(raw.get("NumTasks")) or 0
    if nodes < tasks <= (job.total_cores or 0):
        options += [f"--ntasks={tasks}", f"--cpus-per-task={whole_number(raw.get('cpus-per-task')) or 1}"]
        spec = replace(spec, cores=None)
    stdout = known.get("stdout")
    stderr = known.get("stderr")
    spec = replace(
        spec,
        command=None,
        gpus=job.total_gpus and -(-job.total_gpus // nodes),
        memory=job.total_memory and job.total_memory // nodes,
        stdout=None if stdout == default_pattern(job.array_id is not None) else stdout,
        stderr=None if stderr == stdout else stderr,
        options=tuple(options),
    )
    notes = ["Slurm does not report every option that sbatch was given, such as those for mail."]
    if stored and stored.startswith(_WRAPPED):
        return Reading(spec=replace(spec, command=stored.removeprefix(_WRAPPED).strip()), notes=tuple(notes))
    command = job.command or ""
    # Slurm joins the script's path and its arguments with spaces, and quotes nothing.
    for end in (match.start() for match in re.finditer(" |$", command) if command):
        if script := find_file(command[:end]):
            if args := command[end:].split():
                notes.append(f"Slurm keeps no quotes, so check the arguments: {shlex.join(args)}")
            return Reading(spec=replace(spec, script=script, args=tuple(args)), notes=tuple(notes))
    lost = f"The script of {command} is no longer there." if command else "Slurm does not say which script it ran."
    return Reading(spec=spec, notes=(lost, *notes))
