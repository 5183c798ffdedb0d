"""Running jobs again: finding them, rebuilding them, and changing only what the user asks to."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

from oartui.cluster.ledger import Ledger
from oartui.model.errors import RefusedError
from oartui.model.job import Job, State
from oartui.model.spec import Plan
from oartui.model.wording import listed
from oartui.rerun.changes import describe_changes, with_changes
from oartui.schedulers.lookup import Lookup
from oartui.submission.checks import prepare
from oartui.submission.past import Past
from oartui.submission.recover import WITHOUT_DEPENDENCIES, Rerun, by_submission, failed_tasks, recover


class Again:
    def __init__(self, lookup: Lookup, past: Past, ledger: Ledger) -> None:
        self._lookup = lookup
        self._past = past
        self._ledger = ledger
        self._scheduler = lookup.scheduler

    def rerun(self, job: Job, tasks: Sequence[Job] = ()) -> Rerun:
        """For a full record, or for those tasks of its array."""
        if job.user not in (None, self._scheduler.transport.user):
            raise RefusedError(f"Job {job.id} is {job.user}'s; only your own jobs can be submitted again.")
        rerun = recover(self._scheduler, job, tasks, self._past.recall(job))
        return self._with_retries(rerun)

    def _with_retries(self, rerun: Rerun) -> Rerun:
        ended_badly = [job for job in rerun.jobs if job.finished and job.state is not State.COMPLETED]
        if rerun.doubles or not ended_badly:
            return rerun
        retries = filter(None, map(self._ledger.read().retry_of, ended_badly))
        by_new_id = {retry.new_id: retry for retry in retries if retry.new_id}
        found = [job for job in self._lookup.records(list(by_new_id)).jobs if job.id in by_new_id]
        new = min(found, key=lambda job: job.finished, default=None)
        if new is None:
            return rerun
        retry = by_new_id[new.id]
        if new.finished or retry.is_by_hand:
            return replace(rerun, remarks=(*rerun.remarks, f"Job {retry.id} was run again as {new.id} ({new.state})."))
        return replace(rerun, doubles=f"Job {retry.id} was retried as {new.id}: this would run it twice.")

    def reruns(self, jobs: Sequence[Job]) -> list[Rerun]:
        """One for each array, and for each other job."""
        groups = by_submission(jobs)
        records = self._lookup.existing([group[0].id for group in groups])
        reruns = [self.rerun(records[first.id], [records[first.id], *others]) for first, *others in groups]
        names = {name for job in jobs for name in (job.id, job.array_id)}
        return [_behind(rerun, names.intersection(rerun.jobs[0].depends_on)) for rerun in reruns]

    def plans(
        self, reruns: Sequence[Rerun], force: bool, changes: Mapping[str, Any], lost: Sequence[str] = ()
    ) -> list[Plan]:
        """Each plan's notes say how it differs from the job that it repeats. `lost` is of other jobs that go along."""
        changed = [with_changes(rerun, changes, self._scheduler) for rerun in reruns]
        warnings = [f"\n  {rerun.label}: {warning}" for rerun in changed for warning in rerun.warnings]
        warnings += (f"\n  {what}" for what in lost)
        if warnings and not force:
            problems = "".join(warnings[:20])
            raise RefusedError(
                f"Nothing was submitted, as it would not be the same:{problems}\n--force sends it anyway."
            )
        plans = []
        for rerun, edited in zip(reruns, changed, strict=True):
            plan = prepare(edited.spec, self._scheduler)
            notes = [*edited.notes, *describe_changes(rerun, edited, self._scheduler.option_fields)]
            plans.append(replace(plan, notes=(*(f"{rerun.label}: {note}" for note in notes), *plan.notes)))
        return plans

    def ended_jobs(self, ids: list[str], array: bool) -> list[Job]:
        """With `array`, the tasks that ended badly."""
        jobs = self._failed_tasks(ids) if array else list(self._lookup.existing(ids, may_widen=True).values())
        if unfinished := next((job for job in jobs if not job.finished), None):
            raise RefusedError(f"Job {unfinished.id} is {unfinished.state}: only one that has ended is run again.")
        return jobs

    def _failed_tasks(self, ids: list[str]) -> list[Job]:
        jobs = []
        for group in by_submission(self._lookup.existing(self._lookup.widened(ids)).values()):
            jobs += failed_tasks(group) if group[0].array_id else group
        if not jobs:
            raise RefusedError("No task has ended badly, so there is nothing to run again.")
        return jobs


def _behind(rerun: Rerun, awaited: Collection[str | None]) -> Rerun:
    """Says so if it waited for jobs that run again along with it."""
    if not awaited:
        return rerun
    kept = f"It waits for the new run of {listed(sorted(map(str, awaited)))}; any other dependency is left out."
    return replace(rerun, remarks=tuple(kept if each == WITHOUT_DEPENDENCIES else each for each in rerun.remarks))
