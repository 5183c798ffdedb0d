"""From a `JobSpec` to a plan, refusing now what would otherwise fail hours later."""

import os
import posixpath
import shlex
from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta

from oartui.model.errors import InputError
from oartui.model.spec import JobSpec, Plan, Request
from oartui.model.text import excerpt
from oartui.model.times import parse_walltime
from oartui.schedulers.base import Capability, Scheduler
from oartui.submission.scripts import Loaded, find_script, load_script
from oartui.transport.base import FileInfo, Transport


def prepare(spec: JobSpec, scheduler: Scheduler) -> Plan:
    transport = scheduler.transport
    workdir = _text(spec.workdir, "workdir")
    workdir = workdir and transport.absolute(workdir)
    loaded = _script(spec, workdir, transport)
    request = Request(
        line=shlex.join(loaded.script.argv) if loaded else _line(spec),
        is_shell_line=isinstance(spec.command, str),
        script=loaded.script if loaded else None,
        cwd=transport.cwd,
        workdir=workdir,
        name=_text(spec.name, "name"),
        queue=_text(spec.queue, "queue"),
        project=_text(spec.project, "project"),
        nodes=check_count(spec.nodes, "nodes"),
        cores=check_count(spec.cores, "cores"),
        walltime=check_walltime(spec.walltime),
        stdout=_log_path(spec.stdout, "stdout", transport),
        stderr=_log_path(spec.stderr, "stderr", transport),
        array=check_count(spec.array, "array"),
        after=tuple(scheduler.check_id(job_id) for job_id in _words(spec.after, "after")),
        after_ok=tuple(scheduler.check_id(job_id) for job_id in _words(spec.after_ok, "after_ok")),
        hold=bool(spec.hold),
        options=_words(spec.options, "options"),
    )
    _check_capabilities(request, scheduler)
    plan = scheduler.plan(request)
    _check_folders(plan, transport)
    return replace(plan, files=loaded.files + plan.files, notes=loaded.notes + plan.notes) if loaded else plan


def check_count(value: object, field: str) -> int | None:
    if value is None:
        return None
    if isinstance(value, str) and value.strip().isascii() and value.strip().isdigit() and len(value) < 10:
        value = int(value)
    if isinstance(value, bool) or not isinstance(value, int) or value < 1:
        raise InputError(f"The {field} must be a whole number above 0, not {excerpt(str(value))}.", field)
    return value


def check_walltime(value: object) -> timedelta | None:
    if value is None:
        return None
    walltime = value if isinstance(value, timedelta) else parse_walltime(str(value))
    if walltime < timedelta(seconds=1):
        raise InputError("The walltime must be at least a second.", "walltime")
    return walltime


def _text(value: object, field: str) -> str | None:
    if value is None:
        return None
    text = os.fspath(value) if isinstance(value, os.PathLike) else str(value).strip()
    if any(character < " " or character == "\x7f" for character in text):
        raise InputError(f"The {field} {excerpt(text)} holds a line end or another control character.", field)
    return text or None


def _words(values: object, field: str) -> tuple[str, ...]:
    words = tuple(map(str, values)) if isinstance(values, Sequence) and not isinstance(values, str) else (str(values),)
    if any("\0" in word for word in words):
        raise InputError(f"The {field} cannot hold a NUL character.", field)
    return words


def _log_path(value: object, field: str, transport: Transport) -> str | None:
    path = _text(value, field)
    return transport.absolute(path) if path and path.startswith("~/") else path


def _script(spec: JobSpec, workdir: str | None, transport: Transport) -> Loaded | None:
    path = _text(spec.script, "script")
    if path is None:
        if spec.args:
            raise InputError("Arguments go with a script; put a command's own in the command.", "args")
        return None
    if spec.command:
        raise InputError("Give a command or a script, not both.", "command")
    return load_script(find_script(path, workdir, transport), _words(spec.args, "args"), transport)


def _line(spec: JobSpec) -> str:
    words = _words(spec.command or (), "command")
    if not words or not words[0].strip():
        raise InputError("There is nothing to run: give a command or a script.", "command")
    return words[0].strip() if isinstance(spec.command, str) else shlex.join(words)


def _check_capabilities(request: Request, scheduler: Scheduler) -> None:
    needs = (
        (request.queue, Capability.QUEUES, "queue", "has no queues: leave the queue out"),
        (request.project, Capability.PROJECTS, "project", "has no projects: leave the project out"),
        ((request.nodes or 1) > 1, Capability.SEVERAL_NODES, "nodes", "has only one node"),
        (
            request.after_ok,
            Capability.AFTER_OK,
            "after_ok",
            "cannot wait for a job to succeed, only for it to end: use --after",
        ),
    )
    for used, capability, field, problem in needs:
        if used and capability not in scheduler.capabilities:
            raise InputError(f"The {scheduler.title} scheduler {problem}.", field)


def _check_folders(plan: Plan, transport: Transport) -> None:
    workdir = _folder(plan.workdir, "working folder", "workdir", transport)
    if not plan.logs and not workdir.writable:
        raise InputError(f"You cannot write in {plan.workdir}, where the job's logs would go.", "workdir")
    for log in plan.logs:
        folder = posixpath.dirname(transport.absolute(log, plan.workdir))
        if log != "/dev/null" and not _folder(folder, "log folder", "stdout", transport).writable:
            raise InputError(f"You cannot write in the log folder {folder}.", "stdout")


def _folder(path: str, role: str, field: str, transport: Transport) -> FileInfo:
    try:
        info = transport.stat(path)
    except FileNotFoundError:
        raise InputError(f"The {role} {path} does not exist: create it first.", field) from None
    except OSError as error:
        raise InputError(f"Cannot reach the {role} {path}: {error.strerror}.", field) from None
    if info.kind != "folder":
        raise InputError(f"The {role} {path} is not a folder.", field)
    return info
