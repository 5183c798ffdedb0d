"""New jobs in place of waiting ones. At no moment can both run, and at no moment is neither there.

The old are held, the new go in held, the old are deleted, and only then are the new released.
"""

import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace

from oartui.cluster.dependants import Behind, Progress, Step, progress_notes
from oartui.cluster.ledger import Ledger
from oartui.model.action import Action
from oartui.model.errors import OartuiError, RefusedError, SchedulerError
from oartui.model.job import WAITING, Job, State
from oartui.model.spec import JobSpec, Receipt
from oartui.model.wording import listed
from oartui.schedulers.lookup import Lookup
from oartui.submission.recover import by_submission

_PATIENCE_SECONDS = 90


class Replacement:
    def __init__(self, lookup: Lookup, ledger: Ledger, send: Callable[[JobSpec], Receipt]) -> None:
        self._lookup = lookup
        self._ledger = ledger
        self._scheduler = lookup.scheduler
        self._send = send
        self._notes = progress_notes(lookup.scheduler)
        self.new_ids: dict[str, Sequence[str]] = {}
        """By each name of an old job."""
        self.told: list[str] = []
        self._held_by_us: list[Job] = []
        self._sent: list[str] = []
        self._to_release: list[str] = []
        self._repointed: list[Job] = []
        self._left_over: dict[str, list[str]] = {}
        """By old job: the held ones that an earlier try sent in its stead. They go when it does."""

    def note(self, old: Sequence[Job], new: Sequence[str]) -> None:
        is_one_for_one = len(old) == len(new)
        self.new_ids.update({job.id: [new[n]] if is_one_for_one else new for n, job in enumerate(old)})
        if old[0].array_id and old[0].array_id not in {job.id for job in old}:
            self.new_ids[old[0].array_id] = self._whole(old[0].array_id, old, new)

    def _whole(self, array_id: str, old: Sequence[Job], new: Sequence[str]) -> list[str]:
        """What stands for an array once some tasks are others: those, and the rest that have not completed."""
        replaced = {job.id for job in old}
        open_tasks = (task for task in self._lookup.tasks([array_id]) if task.state is not State.COMPLETED)
        rest = [task.id for task in open_tasks if task.id not in replaced]
        numbers = list(dict.fromkeys(map(self._scheduler.job_number, new)))
        return [*numbers, *rest]

    def carry_out(self, own: Sequence[Step], behind: Behind) -> None:
        """Raises an error that says what exists then."""
        steps = [*own, *behind.steps]
        old = [job for step in steps if step.is_waiting for job in step.jobs]
        try:
            self._hold(old)
            for step in steps:
                self._submit(step)
            self._repoint(behind.repointed)
        except OartuiError as error:
            raise type(error)(f"{error} {self._undo()}") from None
        for step in steps:
            if not step.is_waiting:
                self._keep(step.jobs, Progress(new_ids=list(self.new_ids[step.jobs[0].id])))
        self._ledger.hand_over([(job, self.new_ids[job.id]) for step in steps for job in step.jobs], with_retries=True)
        try:
            self._delete(old)
        except OartuiError as error:
            state = f"Both are held: the old, {listed(job.id for job in old)}, and the new, {listed(self._sent)}."
            raise type(error)(f"{error} {state} Delete the old, then resume the new.") from None
        try:
            self._order(Action.RESUME, self._to_release)
        except OartuiError as error:
            raise type(error)(
                f"{error} The new jobs, {listed(self._to_release)}, are in but held: resume them."
            ) from None
        self._keep(old, Progress(is_under_way=False))

    def _keep(self, jobs: Sequence[Job], values: Progress) -> None:
        for job in jobs:
            self._notes.keep(job.id, job.submitted or self._scheduler.now(), values)
        self._notes.save()

    def _hold(self, old: Sequence[Job]) -> None:
        for job in old:
            earlier = self._notes.recall(job.id, job.submitted)
            was_held = earlier["was_held"] if earlier.get("is_under_way") else job.state is State.HELD
            if earlier.get("is_under_way"):
                sent = self._lookup.records(earlier.get("new_ids", [])).jobs
                self._left_over[job.id] = [each.id for each in sent if each.state is State.HELD]
            self._held_by_us += [] if was_held else [job]
            self._notes.keep(
                job.id, job.submitted or self._scheduler.now(), Progress(is_under_way=True, was_held=was_held)
            )
        self._notes.save()
        self._order(Action.HOLD, [job.id for job in old if job.state is not State.HELD])
        held = self._settled(old, lambda job: job.state is State.HELD or job.state not in WAITING)
        if started := next((job for job in held if job.state is not State.HELD), None):
            raise RefusedError(f"Job {started.id} is {started.state} by now, and is left alone.")

    def _submit(self, step: Step) -> None:
        receipt = self._send(replace(step.spec(self.new_ids), hold=step.is_waiting))
        self._sent += receipt.ids
        left_over = self._left_over.get(step.jobs[0].id, [])
        if step.is_waiting:
            self._keep(step.jobs, Progress(new_ids=[*left_over, *receipt.ids]))
        self.note(step.jobs, receipt.ids)
        self.new_ids.update(dict.fromkeys(left_over, receipt.ids))
        released = {job.id for job in self._held_by_us}
        self._to_release += dict.fromkeys(i for job in step.jobs if job.id in released for i in self.new_ids[job.id])
        verb = "goes" if len(step.jobs) == 1 else "go"
        self.told.append(f"{step.rerun.label.capitalize()} {verb} on as {listed(receipt.ids)}.")

    def _repoint(self, jobs: Sequence[Job]) -> None:
        for group in by_submission(self._lookup.records([job.id for job in jobs]).jobs):
            for job in group:
                [result] = self._scheduler.repoint([job], self.new_ids)
                if not result.ok:
                    raise RefusedError(f"Job {job.id} could not be made to wait for the new one: {result.message}.")
                self._repointed.append(job)
            verb = "waits" if len(group) == 1 else "wait"
            self.told.append(f"{listed(job.id for job in group)} now {verb} for the new job.")

    def _delete(self, old: Sequence[Job]) -> None:
        left_over = (job_id for job in reversed(old) for job_id in self._left_over.get(job.id, ()))
        self._order(Action.DELETE, [*dict.fromkeys(left_over), *(job.id for job in reversed(old))])
        self._settled(old, lambda job: job.finished)

    def _undo(self) -> str:
        """Back to the old jobs, unless another already waits for a new one."""
        old = listed(job.id for job in self._held_by_us)
        if not self._repointed and not any(self._left_over.values()):
            with suppress(OartuiError):
                self._order(Action.DELETE, self._sent[::-1])
                self._sent = []
                held = self._lookup.records([job.id for job in self._held_by_us]).jobs
                self._order(Action.RESUME, [job.id for job in held if job.state is State.HELD])
                self._keep(self._held_by_us, Progress(is_under_way=False, new_ids=[]))
                return "Nothing was replaced." + (f" {old} is as it was." if old else "")
        parts = (old and f"{old} may be held.", self._sent and f"These new jobs exist: {listed(self._sent, 20)}.")
        return " ".join(["Nothing is lost.", *map(str, filter(None, parts))])

    def _order(self, action: Action, ids: Sequence[str]) -> None:
        refused = [result for result in self._scheduler.act(action, ids) if not result.ok] if ids else []
        if refused:
            raise RefusedError(f"Could not {action.value} job {refused[0].id}: {refused[0].message.rstrip('.')}.")

    def _settled(self, jobs: Sequence[Job], is_done: Callable[[Job], bool]) -> list[Job]:
        """An order that is accepted takes effect seconds later."""
        deadline = time.monotonic() + _PATIENCE_SECONDS
        pause = 0.2
        while True:
            found = self._lookup.records([job.id for job in jobs]).jobs
            if all(map(is_done, found)):
                return found
            if time.monotonic() > deadline:
                raise SchedulerError(f"{self._scheduler.title} has not carried out the order in {_PATIENCE_SECONDS} s.")
            time.sleep(pause)
            pause = min(pause * 2, 3)
