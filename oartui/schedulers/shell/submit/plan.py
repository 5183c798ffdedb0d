"""From a request to what will be stored."""

import os
import re
from dataclasses import dataclass
from pathlib import PurePosixPath

from oartui.model.errors import InputError
from oartui.model.spec import Plan, Request
from oartui.model.text import encode
from oartui.schedulers.shell.records import Submission
from oartui.schedulers.shell.runner.spool import LARGEST_ARRAY
from oartui.transport.base import Transport


@dataclass(frozen=True, slots=True, kw_only=True)
class ShellPlan(Plan):
    request: Request
    stdout: str
    stderr: str
    slots: int

    def submission(self, user: str, now: float) -> Submission:
        request = self.request
        return Submission(
            user=user,
            submitted=now,
            line=request.line,
            argv=list(self.argv),
            workdir=self.workdir,
            stdout=self.stdout,
            stderr=self.stderr,
            cores=request.cores or 1,
            slots=self.slots,
            after=[int(job_id) for job_id in request.after],
            after_ok=[int(job_id) for job_id in request.after_ok],
            name=request.name,
            walltime=request.walltime.total_seconds() if request.walltime else None,
            array=len(request.only_tasks) or request.array,
            numbers=list(request.only_tasks) or None,
            hold=request.hold,
        )


def make_plan(request: Request, transport: Transport, slots: int) -> ShellPlan:
    _check(request, slots)
    workdir = request.workdir or request.cwd
    stem = _file_name(request.name or "")
    notes: dict[str, None] = {}
    chosen: list[str] = []

    def log(path: str | None, suffix: str) -> str:
        if path is None:
            return f"{stem}.%j.{suffix}"
        # Left relative, so that a %j in the working folder's own name stays as it is.
        pattern = str(PurePosixPath(transport.absolute(path) if path.startswith("~/") else path))
        if (len(request.only_tasks) or request.array or 1) > 1 and "%j" not in pattern and pattern != os.devnull:
            pattern = ".%j".join(os.path.splitext(pattern))
            notes[f"Each task writes to its own log: {pattern}, where %j is its id."] = None
        chosen.append(os.path.join(workdir, pattern))
        return pattern

    stdout, stderr = log(request.stdout, "out"), log(request.stderr, "err")
    return ShellPlan(
        argv=("bash" if transport.has_command("bash") else "/bin/sh", "-c", request.line),
        workdir=workdir,
        logs=tuple(chosen),
        notes=tuple(notes),
        request=request,
        stdout=stdout,
        stderr=stderr,
        slots=slots,
    )


def _check(request: Request, slots: int) -> None:
    if request.options:
        raise InputError("shell has no submit command to pass options to: leave them out.", "options")
    if (request.cores or 1) > slots:
        raise InputError(
            f"The job asks for {request.cores} cores, and shell may use {slots}: "
            "ask for fewer, or raise shell.slots in the settings.",
            "cores",
        )
    if (count := len(request.only_tasks) or request.array or 1) > LARGEST_ARRAY:
        raise InputError(
            f"An array on shell has at most {LARGEST_ARRAY:,} tasks, not {count:,}: split it.",
            "array",
        )


def _file_name(name: str) -> str:
    safe = re.sub(r"[^\w.+=-]+", "_", name).lstrip(".-")
    return encode(safe)[:100].decode(errors="ignore") or "oartui"
