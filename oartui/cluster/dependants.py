"""The jobs behind a job, and putting them to work again behind the one that takes its place."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from typing import TypedDict

from oartui.cluster.again import Again
from oartui.model.cause import Cause
from oartui.model.errors import RefusedError
from oartui.model.job import WAITING, Job, State, id_order
from oartui.model.spec import JobSpec
from oartui.schedulers.interface import Scheduler, repointed
from oartui.schedulers.lookup import Lookup
from oartui.store.notes import Notes
from oartui.submission.recover import Rerun, by_submission

MOST_STEPS = 200
"""That are submitted again at once."""


class Progress(TypedDict, total=False):
    """Kept for a job that another stands in for. It lets a replacement that was cut off be made again."""

    is_under_way: bool
    was_held: bool
    new_ids: list[str]


def progress_notes(scheduler: Scheduler) -> Notes[Progress]:
    return scheduler.notes.section("replaced")


@dataclass(frozen=True, slots=True)
class Step:
    """A job or an array's tasks, to be submitted again with these dependencies."""

    rerun: Rerun
    after: tuple[str, ...]
    after_ok: tuple[str, ...]

    @property
    def jobs(self) -> Sequence[Job]:
        return self.rerun.jobs

    @property
    def is_waiting(self) -> bool:
        return not self.jobs[0].finished

    def spec(self, new_ids: Mapping[str, Sequence[str]]) -> JobSpec:
        return replace(
            self.rerun.spec, after=repointed(self.after, new_ids), after_ok=repointed(self.after_ok, new_ids)
        )


@dataclass(frozen=True, slots=True)
class Behind:
    repointed: Sequence[Job] = ()
    """Waiting jobs that are changed in place."""
    steps: Sequence[Step] = ()
    """In an order in which each comes after those that it waits for."""

    def sentences(self) -> list[str]:
        told = [f"{_named(group)} will wait for the new job." for group in by_submission(self.repointed)]
        for step in self.steps:
            what = "is replaced, and loses its place" if step.is_waiting else "is submitted again"
            told.append(f"{_named(step.jobs)} {what}, behind the new job.")
        return told

    @property
    def lost(self) -> list[str]:
        return [f"{step.rerun.label}: not recovered: {what}." for step in self.steps for what in step.rerun.lost]


def _named(jobs: Sequence[Job]) -> str:
    first = jobs[0]
    name = f" ({first.name})" if first.name else ""
    return f"Array {first.array_id}{name}" if len(jobs) > 1 else f"Job {first.id}{name}"


def names_of(jobs: Iterable[Job]) -> set[str]:
    """Those by which other jobs may wait for them."""
    return {name for job in jobs for name in (job.id, job.array_id) if name}


class Dependants:
    def __init__(self, lookup: Lookup, again: Again) -> None:
        self._lookup = lookup
        self._again = again
        self._scheduler = lookup.scheduler
        self._notes = progress_notes(lookup.scheduler)

    def behind(self, jobs: Sequence[Job], with_ended: bool) -> Behind:
        """One's own, through any number of others. What runs, and what is behind that, is left alone."""
        since = min((job.submitted for job in jobs if job.submitted), default=self._scheduler.now()) - timedelta(
            seconds=1
        )
        mine = self._lookup.jobs(self._scheduler.transport.user, since if with_ended else None, None)
        known = {job.id: job for job in mine}
        own_ids = {job.id for job in jobs}
        waiting_for: dict[str, list[Job]] = {}
        for job in mine:
            for job_id in job.depends_on if job.id not in own_ids else ():
                waiting_for.setdefault(job_id, []).append(job)
        in_place = "after" in self._scheduler.editable
        found: dict[str, Job] = {}
        ahead = list(jobs)
        while ahead:
            job = ahead.pop()
            names = [job.id, *([job.array_id] if job.array_id and job.array_id not in known else [])]
            names += self.half_made(job) if in_place else []
            for other in (other for name in names for other in waiting_for.pop(name, ())):
                if other.id not in found and (other.state in WAITING or self._is_left_undone(other)):
                    found[other.id] = other
                    ahead += [] if in_place and other.state in WAITING else [other]
        stay = [job for job in found.values() if in_place and job.state in WAITING]
        groups = by_submission(job for job in found.values() if not (in_place and job.state in WAITING))
        if len(groups) > MOST_STEPS:
            raise RefusedError(f"{len(groups):,} jobs are behind it, and oartui submits {MOST_STEPS} again at most.")
        moved = names_of([*jobs, *(job for group in groups for job in group)])
        steps = [self.step(group, lambda job_id: job_id in moved) for group in groups]
        return Behind(sorted(stay, key=lambda job: id_order(job.id)), steps)

    def half_made(self, job: Job) -> list[str]:
        """The new jobs of a replacement of it that was cut off."""
        progress = self._notes.recall(job.id, job.submitted)
        return progress.get("new_ids", []) if progress.get("is_under_way") else []

    def _is_left_undone(self, job: Job) -> bool:
        """Not if it did its work, if somebody deleted it, or if another job goes on in its stead."""
        if not job.finished or job.state is State.COMPLETED or job.successor:
            return False
        is_unwanted = job.cause is Cause.DELETED
        return not is_unwanted and not self._notes.recall(job.id, job.submitted).get("new_ids")

    def step(self, jobs: Sequence[Job], is_moved: Callable[[str], bool] = lambda job_id: False) -> Step:
        """Without the dependencies that are met: a scheduler may refuse to wait for a job that it has forgotten."""
        [rerun] = self._again.reruns(jobs)
        after, after_ok, others = self._scheduler.dependencies(rerun.jobs[0])
        rerun = replace(rerun, lost=(*rerun.lost, *(f"its dependency {condition}" for condition in others)))
        states = {job.id: job for job in self._lookup.records([*after, *after_ok]).jobs}
        return Step(
            rerun,
            tuple(i for i in after if is_moved(i) or i not in states or not states[i].finished),
            tuple(i for i in after_ok if is_moved(i) or i not in states or states[i].state is not State.COMPLETED),
        )
