"""From a job back to a spec, by the arguments that it was submitted with."""

import shlex
from dataclasses import replace

from oartui.model.job import Job
from oartui.model.spec import Reading
from oartui.schedulers.pbs.flavour import Flavour
from oartui.schedulers.pbs.notes import JobNote
from oartui.schedulers.pbs.records import submit_arguments
from oartui.schedulers.pbs.submit.directives import spec_of
from oartui.schedulers.pbs.submit.options import Options, add_words
from oartui.transport.base import Transport

_IN_SPEC = ("-N", "-q", "-A", "-d", "-w", "-h", "-o", "-e")


def recover(flavour: Flavour, transport: Transport, job: Job, note: JobNote, plain: Reading) -> Reading:
    """`plain` is what the job's own fields give."""
    if "arguments" in note:
        options = add_words(flavour, note["arguments"], Options())
        script = note.get("script", [])
        unknown = options.unknown
    elif job.command:
        options = add_words(flavour, submit_arguments(dict(job.raw or {})).split(), Options())
        script = options.unknown[:1]
        unknown = []
    else:
        return replace(plain, notes=(f"{flavour.title} does not say what this job ran.",))
    spec = replace(
        spec_of(flavour, options),
        command=None if script else job.command,
        script=transport.absolute(script[0], job.workdir) if script else None,
        args=tuple(script[1:]),
        workdir=job.workdir,
        array=None,
        hold=False,
    )
    return Reading(replace(spec, options=(*_other_options(flavour, options), *unknown)))


def _other_options(flavour: Flavour, options: Options) -> list[str]:
    """The resources stay, for their properties: the spec's amounts are merged into them."""
    resources = {name: value for name, value in options.resources.items() if name not in ("walltime", "depend")}
    return [
        flag if value is None else shlex.join([flag, value])
        for flag, value in replace(options, resources=resources).pairs()
        if flag not in (*_IN_SPEC, flavour.arrays.flag)
    ]
