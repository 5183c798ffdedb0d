"""A job turned back into a `JobSpec`: the same job, but for what is said."""

import os
import posixpath
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from oartui.model.cause import Cause
from oartui.model.doubling import more_time
from oartui.model.errors import InputError
from oartui.model.job import FAILURES, WAITING, Job, State, id_order
from oartui.model.spec import JobSpec, Rebuilt
from oartui.model.times import typed_duration
from oartui.model.wording import counted
from oartui.schedulers.interface import Scheduler
from oartui.submission.past import Submitted, digest_of
from oartui.submission.scripts import current_text, same_text

WITHOUT_DEPENDENCIES = "Its dependencies are left out."
_CLOCKS_DIFFER_SECONDS = 2


@dataclass(frozen=True, slots=True, kw_only=True)
class Rerun:
    """One submission that runs a job, or some tasks of an array, again."""

    jobs: Sequence[Job]
    spec: JobSpec
    lost: tuple[str, ...] = ()
    """What could not be recovered, so that the new job may differ."""
    remarks: tuple[str, ...] = ()
    doubles: str | None = None
    """Why the job would then run twice, if it would."""
    is_script_edited: bool = False
    """The spec then has the text that ran, and the file has another."""

    @property
    def label(self) -> str:
        first = self.jobs[0]
        return f"job {first.id}" if len(self.jobs) == 1 else f"{counted(len(self.jobs), 'task')} of {first.array_id}"

    @property
    def warnings(self) -> tuple[str, ...]:
        """Any of these makes the command refuse."""
        return (*filter(None, [self.doubles]), *(f"Not recovered: {what.rstrip('.')}." for what in self.lost))

    @property
    def obstacles_to_retry(self) -> tuple[str, ...]:
        """Why the job must not be run again unattended. There are none if it may be."""
        return self.warnings

    @property
    def notes(self) -> tuple[str, ...]:
        """All that the user must read before it is sent."""
        notes = [*self.warnings, *self.remarks]
        if self.spec.script_text is not None:
            how = "has changed since" if self.is_script_edited else "is gone"
            notes.append(f"{posixpath.basename(self.spec.script or '')} {how}, so a copy of it as it ran is sent.")
        return tuple(notes)

    @property
    def walltime_hit(self) -> timedelta | None:
        stopped = (job for job in self.jobs if job.hit_its_walltime or job.cause is Cause.WALLTIME_WARNING)
        return max((job.walltime for job in stopped if job.walltime), default=None)

    def with_present_script(self) -> "Rerun":
        if not self.is_script_edited:
            return self
        remark = f"{posixpath.basename(self.spec.script or '')} is sent as it is now, not as it ran."
        spec = replace(self.spec, script_text=None)
        return replace(self, spec=spec, is_script_edited=False, remarks=(*self.remarks, remark))


def longer_walltime(limit: timedelta) -> tuple[timedelta, str]:
    """For a job that hit that limit, and the words that propose it."""
    longer = more_time(limit)
    return longer, f"It hit its walltime of {typed_duration(limit)}, so {typed_duration(longer)} is proposed."


def by_submission(jobs: Iterable[Job]) -> list[list[Job]]:
    """The tasks of an array go together, and every other job alone."""
    groups: dict[tuple[bool, str], list[Job]] = {}
    for job in sorted(jobs, key=lambda job: id_order(job.id)):
        groups.setdefault((job.array_id is None, job.array_id or job.id), []).append(job)
    return list(groups.values())


def failed_tasks(tasks: Sequence[Job]) -> list[Job]:
    """Without those that the scheduler has itself run again, and each number once."""
    redone = {task.array_index for task in tasks if task.state is State.COMPLETED or not task.finished}
    failed = (task for task in tasks if task.state in FAILURES and not task.successor)
    return list({task.array_index: task for task in failed if task.array_index not in redone}.values())


def recover(scheduler: Scheduler, job: Job, tasks: Sequence[Job], submitted: Submitted | None) -> Rerun:
    """`job` is a full record. `tasks` are those of its array that are to run again."""
    jobs = list(tasks) or [job]
    if any(each.task_count > 1 for each in jobs):
        raise InputError(f"Array {job.array_id} has too many waiting tasks to be submitted again.")
    rebuilt = scheduler.rebuild(job, jobs if job.array_id else (), submitted.spec if submitted else None)
    spec = rebuilt.spec
    remarks = list(rebuilt.remarks)
    if job.array_index is not None:
        spec = replace(spec, array=sorted({each.array_index for each in jobs if each.array_index is not None}))
    if job.depends_on or spec.after or spec.after_ok:
        remarks.append(WITHOUT_DEPENDENCIES)
    if spec.at and (job.state not in WAITING or _has_passed(spec.at)):
        remarks.append("Its start time is left out.")
        spec = replace(spec, at=None)
    if workflow := job.workflow:
        remarks.append(f"{workflow.engine} owns this job, and will not know of the new one: better run it again there.")
    rerun = Rerun(
        jobs=jobs,
        spec=replace(spec, after=(), after_ok=(), hold=False),
        lost=(*rebuilt.lost, *_lost_template(submitted)),
        remarks=tuple(dict.fromkeys(remarks)),
        doubles=next(filter(None, (_doubles(each, scheduler.title) for each in jobs)), None),
    )
    return _with_script_as_it_ran(rerun, job, rebuilt, submitted, scheduler)


def _has_passed(start: datetime | str) -> bool:
    return isinstance(start, datetime) and start.timestamp() <= time.time()


def _doubles(job: Job, title: str) -> str | None:
    if job.successor:
        return f"{title} has already submitted job {job.id} again, as {job.successor}: this would run it twice."
    if not job.finished:
        return f"Job {job.id} is still {job.state}, and stays: this would run it twice."
    return None


def _lost_template(submitted: Submitted | None) -> list[str]:
    if submitted is None or submitted.spec.template is None or submitted.template_digest is None:
        return []
    if digest_of(submitted.spec.template) == submitted.template_digest:
        return []
    return [f"the template {submitted.spec.template} as it was then"]


def _with_script_as_it_ran(
    rerun: Rerun, job: Job, rebuilt: Rebuilt, submitted: Submitted | None, scheduler: Scheduler
) -> Rerun:
    if not rerun.spec.script:
        return rerun
    path = scheduler.transport.absolute(os.fspath(rerun.spec.script), job.workdir)
    ran = (submitted and submitted.script_text) or rebuilt.script_text
    now = current_text(path, scheduler.transport)
    if ran is not None and not (now is not None and same_text(ran, now)):
        return replace(rerun, spec=replace(rerun.spec, script_text=ran), is_script_edited=now is not None)
    if ran is None and now is None:
        return replace(rerun, lost=(*rerun.lost, f"its script, {path}, which is gone"))
    since = scheduler.first_submitted(job)
    if ran is None and since and scheduler.transport.stat(path).modified > since.timestamp() + _CLOCKS_DIFFER_SECONDS:
        edited = f"{posixpath.basename(path)} as it ran: it has changed since, and {scheduler.title} keeps no copy"
        return replace(rerun, lost=(*rerun.lost, edited))
    return rerun
