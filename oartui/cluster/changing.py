"""Changing waiting jobs, in place or by replacing them, and mending what is behind a job that runs again."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, fields, replace
from typing import Any

from oartui.cluster.again import Again
from oartui.cluster.dependants import Behind, Dependants, Step, names_of
from oartui.cluster.ledger import Ledger
from oartui.cluster.replacing import Replacement
from oartui.model.action import ActionResult
from oartui.model.errors import InputError, RefusedError, SchedulerError
from oartui.model.job import WAITING, Job, State
from oartui.model.slot import Edit
from oartui.model.spec import JobSpec, Plan, Receipt
from oartui.model.wording import listed
from oartui.rerun.changes import with_changes
from oartui.schedulers.interface import repointed
from oartui.schedulers.lookup import Lookup
from oartui.submission.checks import check_count, check_memory, check_walltime, prepare
from oartui.submission.draft import values_of
from oartui.submission.recover import by_submission


@dataclass(frozen=True, slots=True)
class Change:
    """What would be done. Making one changes nothing."""

    jobs: Sequence[Job]
    edit: Edit
    steps: Sequence[Step] = ()
    """Empty if it is done in place."""
    behind: Behind = field(default_factory=Behind)
    sentences: Sequence[str] = ()
    lost: Sequence[str] = ()


class Changing:
    def __init__(self, lookup: Lookup, again: Again, ledger: Ledger, send: Callable[[Plan], Receipt]) -> None:
        self._lookup = lookup
        self._again = again
        self._ledger = ledger
        self._scheduler = lookup.scheduler
        self._send = lambda spec: send(prepare(spec, self._scheduler))
        self.dependants = Dependants(lookup, again)

    def edit_from(self, values: Mapping[str, Any]) -> Edit:
        if unknown := values.keys() - {each.name for each in fields(Edit)}:
            raise InputError(f"A waiting job's {unknown.pop()} cannot be changed.")
        throttle = values.get("throttle")
        options = values.get("options")
        edit = Edit(
            walltime=check_walltime(values.get("walltime")),
            queue=_word(values.get("queue"), "queue"),
            project=_word(values.get("project"), "project"),
            nodes=check_count(values.get("nodes"), "nodes"),
            cores=check_count(values.get("cores"), "cores"),
            gpus=check_count(values.get("gpus"), "gpus"),
            memory=check_memory(values.get("memory")),
            after=self._ids(values.get("after")),
            after_ok=self._ids(values.get("after_ok")),
            throttle=0 if str(throttle).strip() == "0" else check_count(throttle, "throttle"),
            options=(options,) if isinstance(options, str) else tuple(options or ()) or None,
        )
        if not edit.given():
            raise InputError("Say what to change: the walltime, queue, resources, dependencies or throttle.")
        return edit

    def _ids(self, ids: Any) -> tuple[str, ...] | None:
        if ids is None:
            return None
        return tuple(self._lookup.ids(ids.replace(",", " ").split() if isinstance(ids, str) else ids))

    def plan(self, ids: list[str], array: bool, edit: Edit, may_replace: bool) -> Change:
        if edit.given().keys() == {"throttle"} or array:
            ids = self._lookup.widened(ids, lambda task: task.state in WAITING)
        jobs = list(self._lookup.existing(ids, may_widen=True).values())
        self._check(jobs, edit)
        fixed = self._scheduler.uneditable_fields(jobs, edit)
        shown: dict[str, Any] = {name: value for name, value in edit.given().items() if name != "throttle"}
        typed = values_of(JobSpec(**shown), self._scheduler.option_fields)
        parts = [f"{name} → {typed.get(name, 'none')}" for name in shown.keys() - {"options"} | typed.keys()]
        parts += [] if edit.throttle is None else [f"throttle → {edit.throttle or 'none'}"]
        what = f"{listed(job.id for job in jobs)}: {', '.join(sorted(parts))}."
        what = " ".join([what, *self._scheduler.effects_of(jobs, edit)])
        if not fixed:
            self._scheduler.check_edit(jobs, edit)
            return Change(jobs, edit, sentences=[what, "It keeps its id and its place."])
        which = "such a" if self._scheduler.editable.issuperset(fixed) else "a"
        cannot = f"{self._scheduler.title} cannot change the {listed(fixed)} of {which} waiting job"
        if edit.throttle is not None:
            raise RefusedError(f"{cannot}.")
        if not may_replace:
            raise RefusedError(f"{cannot}. --replace puts a new job in its stead, which loses its place in the queue.")
        if reserved := next((job for job in jobs if job.is_reservation), None):
            raise RefusedError(f"{cannot}, nor hold the reservation {reserved.id}: book another, then delete this one.")
        steps = [self._changed(self.dependants.step(group), shown) for group in by_submission(jobs)]
        behind = self.dependants.behind(jobs, with_ended=False)
        circle = names_of([*behind.repointed, *(job for step in behind.steps for job in step.jobs)])
        if circle := circle.intersection([*(edit.after or ()), *(edit.after_ok or ())]):
            raise InputError(f"Job {circle.pop()} waits for this one, which therefore cannot wait for it.", "after")
        everything = sorted([*steps, *behind.steps], key=lambda step: int(self._scheduler.job_number(step.jobs[0].id)))
        for step in everything:
            prepare(step.spec({}), self._scheduler)
        told = [what, f"{cannot}, so a new job takes its stead, and loses its place in the queue.", *behind.sentences()]
        if edit.given().keys() & {"nodes", "cores", "gpus", "memory"}:
            told += self._doubts(steps[0])
        lost = Behind(steps=everything).lost
        return Change(jobs, edit, everything, replace(behind, steps=()), told, lost)

    def _doubts(self, step: Step) -> list[str]:
        """The scheduler has the last word, when the new job is sent."""
        with suppress(SchedulerError):
            slot = self._scheduler.room(self._scheduler.now(), step.jobs[0]).slot(
                prepare(step.spec({}), self._scheduler)
            )
            if slot.is_impossible:
                return [f"It could probably never run: {slot.why}."]
        return []

    def _check(self, jobs: Sequence[Job], edit: Edit) -> None:
        for job in jobs:
            if job.user not in (None, self._scheduler.transport.user):
                raise RefusedError(f"Job {job.id} is {job.user}'s.")
            if job.finished and (new_ids := self.dependants.half_made(job)):
                raise RefusedError(f"Job {job.id} was replaced by {new_ids[-1]}, which may still be held: resume that.")
            if job.state not in WAITING:
                raise RefusedError(f"Job {job.id} is {job.state}: only a waiting job can be changed.")
        awaited = [*(edit.after or ()), *(edit.after_ok or ())]
        if own := names_of(jobs).intersection(awaited):
            raise InputError(f"Job {own.pop()} cannot wait for itself.", "after")
        # A scheduler may take an unknown or a forgotten job as one that has completed.
        found = {job.id: job for job in self._lookup.records(awaited).jobs}
        for job_id in awaited:
            if job_id not in found and not self._lookup.tasks([job_id]):
                raise RefusedError(f"There is no job {job_id} to wait for.")
        for job in filter(None, map(found.get, edit.after_ok or ())):
            if job.finished and job.state is not State.COMPLETED:
                raise RefusedError(f"Job {job.id} is {job.state}, so waiting for it to complete would never end.")

    def _changed(self, step: Step, values: Mapping[str, Any]) -> Step:
        changes = {name: value for name, value in values.items() if name not in ("after", "after_ok")}
        rerun = with_changes(step.rerun, changes, self._scheduler)
        return Step(rerun, values.get("after", step.after), values.get("after_ok", step.after_ok))

    def carry_out(self, change: Change) -> tuple[list[ActionResult], list[str]]:
        """A result for each job, under its new id if it was replaced; and sentences on what else was done."""
        if not change.steps:
            return self._scheduler.edit(change.jobs, change.edit), []
        replacement = Replacement(self._lookup, self._ledger, self._send)
        replacement.carry_out(change.steps, change.behind)
        new = {new_id: job.id for job in change.jobs for new_id in replacement.new_ids[job.id]}
        return [ActionResult(new_id, True, f"replaces {old}") for new_id, old in new.items()], replacement.told

    def behind_failures(self, jobs: Sequence[Job]) -> Behind:
        """What to put back to work, if those of the jobs that ended badly run again."""
        failed = [job for job in jobs if job.finished and job.state is not State.COMPLETED and not job.workflow]
        behind = self.dependants.behind(failed, with_ended=True) if failed else Behind()
        own = {job.id for job in jobs}
        return replace(behind, steps=[step for step in behind.steps if step.jobs[0].id not in own])

    def in_order(self, jobs: Sequence[Job], plan: Plan, sent: Sequence[tuple[Sequence[Job], Sequence[str]]]) -> Plan:
        """The plan that runs the jobs again, behind those of `sent` that they waited for."""
        awaited = [(old, new) for old, new in sent if names_of(old).intersection(jobs[0].depends_on)]
        if not awaited or plan.spec is None:
            return plan
        new_ids = {name: new for old, new in awaited for name in names_of(old)}
        after, after_ok, _ = self._scheduler.dependencies(jobs[0])
        spec = replace(
            plan.spec,
            after=(*plan.spec.after, *repointed([name for name in after if name in new_ids], new_ids)),
            after_ok=(*plan.spec.after_ok, *repointed([name for name in after_ok if name in new_ids], new_ids)),
        )
        return replace(prepare(spec, self._scheduler), notes=plan.notes)

    def mend(self, behind: Behind, sent: Sequence[tuple[Sequence[Job], Sequence[str]]]) -> list[str]:
        """`sent` has the jobs that were run again, with their new ids. Returns sentences on what was done."""
        firsts = [(job, new[n:] or new) for old, new in sent for n, job in enumerate(old)]
        undone = [(job, new) for job, new in firsts if job.finished and job.state is not State.COMPLETED]
        self._ledger.hand_over(undone, with_retries=False)
        replacement = Replacement(self._lookup, self._ledger, self._send)
        for old, new in sent if behind.repointed or behind.steps else ():
            replacement.note(old, new)
        replacement.carry_out((), behind)
        return replacement.told


def _word(value: object, name: str) -> str | None:
    text = None if value is None else str(value).strip()
    if text is not None and (not text or not text.isprintable() or " " in text or text[0] == "-" or len(text) > 1024):
        raise InputError(f"The {name} must be one word.", name)
    return text
