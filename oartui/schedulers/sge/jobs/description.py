"""What a job's options say about it: for the panes, and for submitting it again."""

import shlex
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from typing import Any

from oartui.model.errors import ParseError, SchedulerError
from oartui.model.job import WAITING, Job, State
from oartui.model.spec import JobSpec, Reading
from oartui.model.wording import listed
from oartui.schedulers.sge import log_paths
from oartui.schedulers.sge.ids import parse_ranges
from oartui.schedulers.sge.notes import Notes
from oartui.schedulers.sge.records.full import Record, Task
from oartui.schedulers.sge.records.rows import Row
from oartui.schedulers.sge.site import Site
from oartui.schedulers.sge.submit.options import Options
from oartui.schedulers.sge.values import duration, epoch, size_text, whole

_NOT_RECOVERED = ("-t", "-tc", "-h", "-hold_jid", "-hold_jid_ad", "-a", "-dl")


class Description:
    """Of one job number, worked out once for all its tasks."""

    def __init__(self, notes: Notes, site: Site, folders: log_paths.Folders) -> None:
        self.notes, self._site, self._folders = notes, site, folders
        values = notes.values
        self.patterns = log_paths.patterns(notes.options, values.get("user"), values.get("home"))
        self._by_size: dict[tuple[int | None, int | None], dict[str, Any]] = {}

    def applied(self, job: Job, **changes: Any) -> Job:
        options, values = self.notes.options, self.notes.values
        size = (job.total_cores, job.node_count)
        if size not in self._by_size:
            self._by_size[size] = self._resources(*size)
        resources = self._by_size[size]
        out, err = self.patterns
        return replace(
            job,
            **{
                **resources,
                "detailed": True,
                "project": job.project or options.get("-P"),
                "queue": job.queue or options.get("-q"),
                "command": values.get("command"),
                "workdir": options.get("-wd") or job.workdir or values.get("home"),
                "submitted": job.submitted or self.notes.submitted,
                "stdout": log_paths.log_path(out, self._folders.has(out), "o", job),
                "stderr": log_paths.log_path(err, self._folders.has(err), "o" if options.is_on("-j") else "e", job),
                "facts": job.facts + resources["facts"],
                **changes,
            },
        )

    def _resources(self, slots: int | None, nodes: int | None) -> dict[str, Any]:
        options = self.notes.options
        if not self.notes.values:
            return {"facts": ()}
        slots = slots or (whole(options.values("-pe")[1]) if "-pe" in options else 1)
        nodes = nodes or (None if "-pe" in options else 1)
        memory = self._site.total("memory", options, slots, nodes)
        facts = (
            ("Parallel env", options.get("-pe")),
            ("Queues asked", options.get("-q")),
            ("Memory/core", size_text(memory // slots) if memory and slots else None),
        )
        return {
            "walltime": duration(options.resources.get("h_rt")),
            "total_cores": slots,
            "node_count": nodes,
            "total_memory": memory,
            "total_gpus": self._site.total("gpus", options, slots, nodes),
            "requested": " ".join(map(" ".join, options.phrases(("-pe", "-l ", "-soft")))) or None,
            "facts": tuple((label, value) for label, value in facts if value),
        }

    def of_live(self, job: Job, row: Row, record: Record, now: datetime) -> Job:
        """A job of the listing, with what its full record adds."""
        task = record.tasks.get(job.array_index or (0 if job.array_id else 1), Task())
        is_waiting = job.state in WAITING
        reason = job.reason
        if job.state is State.BLOCKED and task.error:
            is_exit = task.error.endswith("= 100")
            reason = "exit 100, which keeps a job in error" if is_exit else f"could not start: {task.error}"
        elif job.state is State.PENDING and not reason:
            is_early = (epoch(record.text("JB_execution_time")) or now) > now
            reason = "waits for its start time" if is_early else record.why_waiting
        architectures = dict.fromkeys(place.architecture for place in row.places if place.architecture)
        facts = (
            ("Slots", ", ".join(f"{place.slots} in {place.queue}" for place in row.places)),
            ("Architecture", ", ".join(architectures) or self.notes.options.resources.get("arch")),
            ("Scheduler", listed(record.messages, 3) if job.state is State.PENDING else None),
        )
        job = replace(
            job,
            node_count=len(job.hosts) if row.places else None,
            facts=tuple((label, value) for label, value in facts if value),
        )
        return self.applied(
            job,
            reason=reason,
            started=job.started or (None if is_waiting else task.started),
            usage=None if is_waiting else task.usage,
            interactive=not record.text("JB_script_file"),
            raw={**record.fields, "state": job.native_state, "JB_ja_tasks": task.raw},
        )


def spec_of(options: Options, site: Site) -> tuple[JobSpec, Options]:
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
        tasks = parse_ranges(options.get("-t") or "")[0]
        spec = replace(spec, array=len(tasks) if tasks == range(1, len(tasks) + 1) else None)
    with suppress(SchedulerError):  # qconf is not needed for the other fields
        spec = _with_resources(spec, options, site)
    return spec, rest


def _with_resources(spec: JobSpec, options: Options, site: Site) -> JobSpec:
    shape = site.shape(options)
    if shape is None:
        return spec
    nodes, cores = shape
    amounts: dict[str, Any] = {"cores": cores, "nodes": nodes if nodes > 1 else None} if "-pe" in options else {}
    for kind in ("memory", "gpus"):
        if (total := site.total(kind, options, nodes * cores, nodes)) and total % nodes == 0:
            amounts[kind] = total // nodes
    # They stay among the options too, where they tell a plan which spelling this job used.
    return replace(spec, **amounts)


def recovered(job: Job, notes: Notes, site: Site) -> Reading:
    options, values = Options(notes.options.words()), notes.values
    options.drop(*_NOT_RECOVERED)
    spec, rest = spec_of(options, site)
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
        return Reading(spec, ("Grid Engine does not say what this job ran.",))
    return Reading(spec, () if "sent" in values else ("Its variables and mail options were not recovered.",))
