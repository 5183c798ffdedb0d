"""The steps of one operation, which are the same for a rerun, a retry and a replacement.

1. Hold every job that must not start meanwhile.
2. Send each submission in dependency order, with its intent recorded before and its result after.
3. Repoint the dependent jobs that can be changed in place.
4. Delete the waiting jobs that have been replaced.
5. Release what was held.

Each step looks at what exists and does what is missing. So whoever takes over an interrupted operation runs the same
steps, only without the submissions that the user asked for and that were never begun.
"""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import asdict, replace

from oartui.model.action import Action
from oartui.model.errors import InputError, OartuiError, ParseError, RefusedError, UnclearSubmissionError
from oartui.model.job import WAITING, Job, State, id_order
from oartui.model.spec import JobSpec, Plan
from oartui.model.text import shell_line
from oartui.model.wording import listed
from oartui.rerun.graph import Dependents, Graph, about_started, label_of, names_of
from oartui.rerun.logs import set_logs_aside
from oartui.rerun.orders import Effect, order
from oartui.rerun.outcome import Outcome, about_submissions, held_by, new_name
from oartui.rerun.plan import Planner, Step, in_dependency_order, newer_dependencies
from oartui.rerun.records import Records
from oartui.rerun.rows import Attempt, Kind, Operation, Status, Submission
from oartui.rerun.turn import Turn
from oartui.schedulers.interface import repointed
from oartui.schedulers.lookup import Lookup
from oartui.submission.checks import check_walltime, prepare
from oartui.submission.recover import by_submission
from oartui.submission.sending import Sender, Traits, digest_of_arguments

_CLUSTER_CLOCKS_DIFFER_SECONDS = 120
"""A search for a job by its time allows for this much between the login node and the scheduler."""


_UNREADABLE_SECONDS = 3600


class OvertakenError(RefusedError):
    """The job has changed, or somebody else has run it again, since the plan was made."""


def candidates(submission: Submission, sender: Sender, records: Records) -> list[list[Job]]:
    """Look for the job of a submission whose answer was lost."""
    found = sender.look_for(Traits(**submission.traits))
    return [jobs for jobs in found if not records.made_by_oartui(jobs[0])]


def as_found(submission: Submission, jobs: Sequence[Job]) -> Submission:
    """Return the row of a submission whose jobs are known."""
    first = jobs[0]
    return replace(
        submission,
        status=Status.SENT,
        new_ids=tuple(job.id for job in sorted(jobs, key=lambda job: (job.array_index or 0, id_order(job.id)))),
        new_array_id=first.array_id,
        new_submitted=Attempt.of(first).submitted,
        traits={},
    )


class Protocol:
    """One owner's work on one operation."""

    def __init__(
        self, lookup: Lookup, planner: Planner, sender: Sender, turn: Turn, remarks: Sequence[str] = ()
    ) -> None:
        self.outcome = Outcome(turn.key)
        self._lookup = lookup
        self._scheduler = lookup.scheduler
        self._planner = planner
        self._sender = sender
        self._turn = turn
        self._remarks = list(remarks)
        self._left_held: dict[str, str] = {}
        self._extra_runs: dict[str, Sequence[str]] = {}
        self._unsent: set[str] = set()
        """The names of the user's jobs that did not go in. The others that wait for them are not sent."""

    def run(self, steps: Sequence[Step], graph: Graph | None, tell: Callable[[Outcome], object]) -> None:
        """An error that this raises leaves the operation open."""
        turn = self._turn
        if turn.operation.to_release is None:
            self._record_ending(self._move_or_undo(steps, graph))
        operation = self.outcome.operation = self._release()
        # Telling comes before closing, so that a crash in between repeats the news instead of losing it.
        tell(self.outcome)
        with suppress(OartuiError):
            turn.save(
                is_closed=True, held=(), to_release=(), problems=operation.problems, left_held=operation.left_held
            )

    def _move_or_undo(self, steps: Sequence[Step], graph: Graph | None) -> list[str]:
        """Return the jobs to release."""
        turn = self._turn
        try:
            for each in turn.submissions.values():
                if each.status is Status.UNCLEAR and turn.operation.kind is Kind.REPLACEMENT:
                    self._fail(RefusedError(f"Job {listed(each.old_ids)} could not be replaced: {each.problem}"))
            if not turn.operation.is_undoing:
                self._move(steps, graph)
            return self._undo() if turn.operation.is_undoing else self._delete_replaced()
        except (InputError, RefusedError, ParseError) as error:
            # An unreadable record may come right. If it does not, it must not stop every later operation.
            age = self._scheduler.now().timestamp() - turn.operation.at
            if isinstance(error, ParseError) and age < _UNREADABLE_SECONDS:
                raise
            held = held_by(turn.operation, turn.submissions.values()) if self._replaced() else []
            self._leave_held(held, f"{error} These are left held: {listed(held, 20)}." if held else str(error))
            return list(turn.operation.held)

    def _move(self, steps: Sequence[Step], graph: Graph | None) -> None:
        operation = self._turn.operation
        records = self._turn.records
        old = [*self._replaced(), *(Attempt.of(job) for step in steps for job in step.followed)]
        if graph is None:
            ended = [] if operation.kind is Kind.REPLACEMENT else old
            graph = Graph.around(self._lookup, records, ended) if old else Graph(self._lookup, records)
        graph.update(records)
        own = {job.id for step in steps for job in (*step.jobs, *step.replaced)}
        # A dependent job is dealt with once. Sending it at a second try would undo the order of those sent since.
        own.update(job_id for each in self._turn.submissions.values() for job_id in (*each.old_ids, *each.new_ids))
        dependents = graph.dependents(names_of(old), own, lambda job: job.id in operation.failed_dependents)
        dependents = self._hold(steps, dependents, graph)
        if self._turn.operation.is_undoing:
            return
        self._send_all(steps, dependents.resent, graph)
        if self._turn.operation.is_undoing:
            return
        for jobs in dependents.repointed:
            self._repoint(jobs, graph)
        started = (jobs for jobs in dependents.started if self._waits_for_a_replaced_job(jobs[0], graph))
        self._remarks += map(about_started, started)

    def _replaced(self) -> list[Attempt]:
        """Return the attempts that this operation has sent a new job for."""
        sent = (each for each in self._turn.submissions.values() if each.status is Status.SENT)
        return [old for each in sent for old in each.old if old]

    def _waits_for_a_replaced_job(self, job: Job, graph: Graph) -> bool:
        return not graph.upstream(job).isdisjoint(names_of(self._replaced()))

    def _fresh(self, ids: Iterable[str]) -> dict[str, Job]:
        listing = self._lookup.records(list(dict.fromkeys(ids)))
        if listing.unreadable:
            raise ParseError(listing.warnings[0])
        return {job.id: job for job in listing.jobs}

    def _order(self, action: Action, jobs: Iterable[Job]) -> Effect:
        return order(action, list(jobs), self._lookup, self._turn)

    def _fail(self, error: OartuiError) -> None:
        """Nothing that a replacement has done so far is final, so after a failure it goes back to the old jobs."""
        self.outcome.errors.append(error)
        if self._turn.operation.kind is Kind.REPLACEMENT:
            self._turn.save(is_undoing=True)

    def _leave_held(self, ids: Iterable[str], sentence: str) -> None:
        self._left_held.update(dict.fromkeys(ids, sentence))
        self.outcome.errors.append(RefusedError(sentence))

    # Step 1

    def _hold(self, steps: Sequence[Step], dependents: Dependents, graph: Graph) -> Dependents:
        """Return the dependent jobs as they are once none can start."""
        turn = self._turn
        own = [job.id for step in steps if step.replaces_waiting for job in step.replaced]
        own += (old for each in turn.submissions.values() if each.replaces_waiting for old in each.old_ids)
        to_replace = [job.id for jobs in dependents.resent for job in jobs if not job.finished]
        to_repoint = [job.id for jobs in dependents.repointed for job in jobs]
        # A hold that an earlier owner asked for may be yet to take effect, so it is asked for again.
        fresh = self._fresh([*own, *to_replace, *to_repoint, *turn.operation.held])
        # Slurm turns the hold on a job whose dependency has failed into one that only an administrator can lift.
        stuck = {job_id for job_id in to_repoint if job_id in fresh and self._is_stuck(fresh[job_id], graph)}
        wanted = [job for job in fresh.values() if job.state in WAITING and job.id not in stuck]
        if newly := [job.id for job in wanted if job.state is not State.HELD]:
            turn.save(held=tuple(dict.fromkeys([*turn.operation.held, *newly])))
        effect = self._order(Action.HOLD, wanted)
        for job in wanted:
            del fresh[job.id]
        fresh.update(effect.jobs)
        for job in (job for step in steps if step.replaces_waiting for job in step.replaced):
            state = fresh[job.id].state if job.id in fresh else "gone"
            if state is not State.HELD and not turn.operation.is_undoing:
                why = effect.failures.get(job.id)
                self._fail(
                    RefusedError(f"Could not hold job {job.id}: {why}." if why else f"Job {job.id} is {state} by now.")
                )
        unheld = [job_id for job_id in to_replace if job_id in effect.failures]
        if unheld and not turn.operation.is_undoing:
            why = f"It could not be held: {effect.failures[unheld[0]]}."
            self._give_up_on([fresh[job_id] for job_id in unheld], RefusedError(why))
        return graph.sorted_again(dependents, fresh, without=unheld)

    def _is_stuck(self, job: Job, graph: Graph) -> bool:
        needed = self._scheduler.dependencies(job).after_ok
        return job.state is State.BLOCKED or any(map(graph.has_failed, needed))

    # Step 2

    def _send_all(self, steps: Sequence[Step], resent: Sequence[Sequence[Job]], graph: Graph) -> None:
        own_upstream = [graph.with_later_attempts([*step.awaited.after, *step.awaited.after_ok]) for step in steps]
        names = [*(step.names for step in steps), *map(names_of, resent)]
        upstream = [*own_upstream, *(graph.upstream(jobs[0]) for jobs in resent)]
        for place in in_dependency_order(names, upstream):
            if self._turn.operation.is_undoing:
                return
            if place >= len(steps):
                self._send_dependent(resent[place - len(steps)], graph)
                self._unsent |= names[place] - names_of(self._replaced())
            elif blockers := sorted(self._unsent & upstream[place]):
                self._unsent |= names[place]
                why = f"it waits for {listed(blockers)}, which did not go in"
                self._fail(RefusedError(f"{steps[place].rerun.label.capitalize()} was not submitted again: {why}."))
            else:
                self._send_own(steps[place], graph, len(steps))

    def _send_own(self, step: Step, graph: Graph, count: int) -> None:
        spec = step.rerun.spec
        if step.replaces_waiting:
            resolved = graph.resolve(step.awaited)
            spec = replace(spec, after=resolved.after, after_ok=resolved.after_ok)
        else:
            resolved = graph.resolve(newer_dependencies(step, graph, self._extra_runs), self._extra_runs)
            after_ok = [name for name in resolved.after_ok if name not in resolved.failed]
            spec = replace(spec, after=(*spec.after, *resolved.after), after_ok=(*spec.after_ok, *after_ok))
        try:
            if step.problem:
                raise RefusedError(step.problem)
            ids = self._send(step, spec, resolved.met, graph)
        except (InputError, RefusedError) as error:
            self._unsent |= step.names
            if step.kind is Kind.RETRY and not isinstance(error, OvertakenError):
                row = replace(self._row(step, Status.ABANDONED), problem=str(error))
                self._turn.save({self._turn.process.new_key(): row})
            elif step.kind is not Kind.RETRY:
                self._fail(
                    error if count == 1 else type(error)(f"{step.rerun.label.capitalize()} could not be sent. {error}")
                )
            return
        extra = [job for job, replaced in zip(step.jobs, step.replaces, strict=True) if replaced is None]
        self._extra_runs.update((job.id, self.outcome.new_ids[job.id]) for job in extra)
        self._extra_runs.update(dict.fromkeys(names_of(extra) - {job.id for job in extra}, ids))

    def _send_dependent(self, jobs: Sequence[Job], graph: Graph) -> None:
        if not self._waits_for_a_replaced_job(jobs[0], graph):
            return
        operation = self._turn.operation
        try:
            step = self._planner.dependent_step(jobs, graph)
            losses = step.rerun.obstacles_to_retry if operation.kind is Kind.RETRY else step.rerun.warnings
            if losses and not operation.accepts_losses:
                raise RefusedError(losses[0])
            resolved = graph.resolve(step.awaited)
            if resolved.failed and jobs[0].finished:
                self._remarks.append(f"{label_of(jobs)} is not submitted again: {_needs(resolved.failed)}.")
                return
            spec = replace(step.rerun.spec, after=resolved.after, after_ok=resolved.after_ok)
            self._send(step, spec, resolved.met, graph)
        except (InputError, RefusedError) as error:
            self._give_up_on(jobs, error)

    def _give_up_on(self, jobs: Sequence[Job], error: OartuiError) -> None:
        """Record that these dependent jobs cannot be sent again."""
        label = label_of(jobs) if len(by_submission(jobs)) == 1 else f"Jobs {listed(job.id for job in jobs)}"
        if self._turn.operation.kind is Kind.REPLACEMENT:
            self._fail(type(error)(f"{label} depends on it, and could not be replaced. {error}"))
            return
        is_waiting = not jobs[0].finished
        if is_waiting:
            problem = _could_not_follow(label, str(error), is_held=jobs[0].state is State.HELD)
        else:
            problem = f"{label} depends on it, and could not be submitted again. {error}"
        row = Submission(
            at=self._scheduler.now().timestamp(),
            operation=self._turn.key,
            kind=Kind.REPLACEMENT,
            status=Status.ABANDONED,
            old=tuple(map(Attempt.of, jobs)),
            replaces_waiting=is_waiting,
            problem=problem,
        )
        self._turn.save({self._turn.process.new_key(): row})

    def _row(self, step: Step, status: Status) -> Submission:
        return Submission(
            at=self._scheduler.now().timestamp(),
            operation=self._turn.key,
            kind=step.kind,
            status=status,
            old=tuple(Attempt.of(job) if job else None for job in step.replaces),
            replaces_waiting=step.replaces_waiting,
            retry=step.retry,
            most=self._turn.records.retries_allowed(step.jobs[0]) if step.retry else 0,
            more=step.more,
            variant=step.variant,
        )

    def _send(self, step: Step, spec: JobSpec, met: tuple[str, ...], graph: Graph) -> tuple[str, ...]:
        """Record the intent, submit, and record the result. After `InputError` or `RefusedError` no job exists."""
        turn = self._turn
        plan = prepare(replace(spec, hold=spec.hold or step.replaces_waiting), self._scheduler)
        if not step.replaces_waiting:
            turn.keep()
            self._remarks += set_logs_aside(step.jobs, plan, self._scheduler)

        def check_allowed(records: Records) -> None:
            if step.kind is Kind.RETRY and not all(map(records.retries_left, step.jobs)):
                raise OvertakenError("Its retries have been stopped.")

        key = turn.process.new_key()
        row = replace(self._row(step, Status.SENDING), met_dependencies=met, traits=self._traits(step, plan, graph))
        turn.save_if(check_allowed, {key: row})
        try:
            turn.keep()
            receipt = self._sender.submit(plan)
        except UnclearSubmissionError as error:
            row = self._found_after(error, key, row, plan)
        except OartuiError:
            turn.unsaved = {key: None}
            raise
        else:
            self._remarks += receipt.notes
            row = self._as_sent(row, receipt.ids)
        if not step.is_dependent:
            self.outcome.note_sent(step.jobs, row.new_ids)
        turn.save({key: row})
        graph.update(turn.records)
        graph.just_sent.update(row.new_ids, filter(None, [row.new_array_id]))
        return row.new_ids

    def _traits(self, step: Step, plan: Plan, graph: Graph) -> dict[str, object]:
        spec = plan.spec or step.rerun.spec
        old = step.jobs[0]
        now = self._scheduler.now().timestamp()
        walltime = check_walltime(spec.walltime)
        line = spec.command if isinstance(spec.command, str) else shell_line(map(str, spec.command or ("", *spec.args)))
        traits = Traits(
            earliest=now - _CLUSTER_CLOCKS_DIFFER_SECONDS,
            latest=now + self._turn.operation.lease + _CLUSTER_CLOCKS_DIFFER_SECONDS,
            after_id=max([old.id, *graph.jobs, *graph.just_sent], key=id_order),
            name=spec.name or (None if step.variant else old.name),
            workdir=plan.workdir,
            walltime=walltime.total_seconds() if walltime else None,
            tasks=len(spec.array) if isinstance(spec.array, list | tuple) else None,
            arguments=[] if step.variant else list(filter(None, map(digest_of_arguments, (old.command, line)))),
        )
        return asdict(traits)

    def _as_sent(self, row: Submission, ids: tuple[str, ...]) -> Submission:
        """The scheduler's own time for the job tells it from a later one under the same id."""
        sent = replace(row, status=Status.SENT, new_ids=ids, traits={})
        with suppress(OartuiError):
            if first := self._lookup.records(ids[:1]).jobs:
                return replace(as_found(row, first), new_ids=ids)
        return sent

    def _found_after(self, error: UnclearSubmissionError, key: str, row: Submission, plan: Plan) -> Submission:
        """Return the row of the job that an unclear answer has made, or raise that error."""
        found: list[list[Job]] = []
        with suppress(OartuiError):
            found = candidates(row, self._sender, self._turn.records)
        if len(found) != 1:
            raise error
        [jobs] = found
        if all(job.finished and not job.started for job in jobs) and row.replaces_waiting:
            self._turn.unsaved = {key: None}
            raise RefusedError(f"{error} The new job, {jobs[0].id}, was withdrawn.")
        self._sender.remember(plan, jobs)
        self._remarks.append(f"{error} The new job was found all the same: {jobs[0].id} ({jobs[0].state}).")
        return as_found(row, jobs)

    # Step 3

    def _repoint(self, jobs: Sequence[Job], graph: Graph) -> None:
        first = jobs[0]
        if not self._waits_for_a_replaced_job(first, graph):
            return
        change = graph.repointing(first)
        wanted = {*repointed(first.depends_on, change.new_ids), *change.also_after}
        if wanted != set(first.depends_on):
            self._turn.keep()
            results = self._scheduler.repoint(jobs, change.new_ids, change.also_after)
            refused = {result.id: result.message for result in results if not result.ok}
            waiting = [job for job in self._fresh(refused).values() if job.state in WAITING]
            if waiting:
                why = f"{refused[waiting[0].id].rstrip('.')}."
                is_held = waiting[0].state is State.HELD
                self._leave_held((job.id for job in waiting), _could_not_follow(label_of(waiting), why, is_held))
            if refused:
                return
        if change.failed:
            self._remarks.append(f"{label_of(jobs)} still cannot start: {_needs(change.failed)}.")
        elif any(change.new_ids.values()) or change.also_after:
            self._remarks.append(f"{label_of(jobs)} now waits for the new job.")
        else:
            self._remarks.append(f"{label_of(jobs)} need not wait for the new job, which has already ended.")

    # Step 4

    def _delete_replaced(self) -> list[str]:
        """Return the jobs to release. No old job goes before its replacement is seen to exist."""
        turn = self._turn
        submissions = [each for each in turn.submissions.values() if each.replaces_waiting]
        for each in submissions:
            if each.status is Status.ABANDONED:
                self._leave_held(each.old_ids, str(each.problem))
            elif each.status is Status.UNCLEAR:
                self._leave_held(each.old_ids, _could_not_follow(f"Job {listed(each.old_ids)}", str(each.problem)))
        pairs = {
            old.id: each.new_ids_of(place)
            for each in submissions
            for place, old in enumerate(each.old)
            if old and each.status is Status.SENT
        }
        jobs = self._fresh([*pairs, *(new for ids in pairs.values() for new in ids)])
        to_delete = []
        for old_id, new_ids in pairs.items():
            old, new = jobs.get(old_id), jobs.get(new_ids[0])
            if old and old.state in WAITING and (new is None or (new.finished and not new.started)):
                self._leave_held([old_id], f"Job {old_id} is left held: its replacement, {new_ids[0]}, is gone.")
                self._unlink(old_id)
            elif old and old.state is State.HELD:
                to_delete.append(old)
            elif old and (old.started or not old.finished):
                self._leave_held(
                    new_ids, f"Job {old_id} is {old.state}, so its replacement is left held: delete {listed(new_ids)}."
                )
        # The last go first: deleting a job frees or removes those that wait for it.
        for old_id, why in self._order(Action.DELETE, reversed(to_delete)).failures.items():
            advice = f"Both are held: delete {old_id}, then resume {listed(pairs[old_id])}."
            self._leave_held([old_id, *pairs[old_id]], f"Could not delete job {old_id}: {why}. {advice}")
        if to_delete:
            for job in self._fresh(self._left_held).values():
                if job.finished and not job.started:
                    self._remarks.append(f"{job.label} has since gone with the job that it waited for: resubmit it.")
        return [job_id for held in turn.operation.held for job_id in pairs.get(held, [held])]

    def _unlink(self, old_id: str) -> None:
        for key, each in self._turn.submissions.items():
            old = tuple(None if attempt and attempt.id == old_id else attempt for attempt in each.old)
            if old != each.old:
                self._turn.unsaved = {**self._turn.unsaved, key: replace(each, old=old)}

    def _undo(self) -> list[str]:
        """Delete the new jobs of a replacement. Return the jobs to release."""
        turn = self._turn
        sent = {key: each for key, each in turn.submissions.items() if each.status is Status.SENT}
        new = self._fresh(new_id for each in reversed(sent.values()) for new_id in each.new_ids)
        effect = self._order(Action.DELETE, (job for job in new.values() if job.state in WAITING))
        alive = {job.id for job in {**new, **effect.jobs}.values() if job.started or job.id in effect.failures}
        for key, each in sent.items():
            if remaining := [new_id for new_id in each.new_ids if new_id in alive]:
                advice = f"Delete {listed(remaining)}, then resume {listed(each.old_ids)}."
                self._leave_held([*each.old_ids, *remaining], f"Its replacement could not be taken back. {advice}")
            else:
                turn.unsaved = {**turn.unsaved, key: None}
        self.outcome.forget_sent()
        self._remarks.clear()
        if not alive and self.outcome.errors:
            self.outcome.errors[-1].args = (f"{self.outcome.errors[-1]} Nothing was replaced.",)
        return list(turn.operation.held)

    # Step 5

    def _record_ending(self, to_release: Sequence[str]) -> None:
        turn = self._turn
        submissions = turn.submissions
        told, problems = about_submissions(turn.operation, submissions.values(), self.outcome.was_interrupted)
        self.outcome.errors[:0] = problems
        # A replacement that did not come about cannot run, so it does not stand in the way of a later one.
        lost = [key for key, each in submissions.items() if _has_come_to_nothing(each)]
        turn.save(
            dict.fromkeys(lost),
            to_release=tuple(job_id for job_id in dict.fromkeys(to_release) if job_id not in self._left_held),
            new_id=next((new_name(each) for each in submissions.values() if each.status is Status.SENT), None),
            sentences=tuple(dict.fromkeys([*told, *self._remarks])),
            problems=tuple(map(str, self.outcome.errors)),
            left_held=dict(self._left_held),
        )

    def _release(self) -> Operation:
        """Return the operation as it has ended."""
        operation = self._turn.operation
        self._left_held = dict(operation.left_held)
        self.outcome.errors = self.outcome.errors or [RefusedError(problem) for problem in operation.problems]
        failures = self._order(Action.RESUME, self._fresh(operation.to_release or ()).values()).failures
        if failures:
            why = next(iter(failures.values()))
            self._leave_held(failures, f"Could not release {listed(failures, 20)}: {why}. Resume by hand.")
        return replace(operation, problems=tuple(map(str, self.outcome.errors)), left_held=self._left_held)


def _has_come_to_nothing(submission: Submission) -> bool:
    is_stray = submission.status is Status.UNCLEAR and submission.replaces_waiting
    return is_stray or (submission.status is Status.ABANDONED and submission.kind is Kind.REPLACEMENT)


def _needs(failed: Sequence[str]) -> str:
    return f"it needs {listed(failed)}, which did not complete"


def _could_not_follow(label: str, why: str, is_held: bool = True) -> str:
    state = " It is left held, so that it does not start too early." if is_held else ""
    return f"{label} could not be made to wait for the new job: {why}{state}"
