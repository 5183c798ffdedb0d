"""The `Scheduler` interface over the spool."""

import math
import os
import re
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from oartui.model.action import Action, ActionResult
from oartui.model.errors import RefusedError, SchedulerError
from oartui.model.job import State
from oartui.model.node import Node, state_by_use
from oartui.model.spec import Plan, Receipt, Request
from oartui.schedulers.interface import Capability, Cursor, Listing, NodeListing, Scheduler
from oartui.schedulers.shell import actions
from oartui.schedulers.shell.jobs import to_jobs
from oartui.schedulers.shell.records import Task
from oartui.schedulers.shell.runner import locks
from oartui.schedulers.shell.runner.launcher import ensure_runner
from oartui.schedulers.shell.runner.queue import Queue
from oartui.schedulers.shell.runner.spool import Spool
from oartui.schedulers.shell.submit.plan import ShellPlan, make_plan
from oartui.settings.values import Settings
from oartui.store.files import make_private_folder
from oartui.transport.base import Transport

RECENT_SECONDS = 5 * 60
KEPT_SECONDS = 30 * 86400

# Picks the submissions that a query is about, each with the ids wanted from it.
_Selection = Callable[[Queue], Mapping[range, Iterable[int]]]


class Shell(Scheduler):
    title = "shell"
    capabilities = frozenset({Capability.AFTER_OK})
    id_pattern = re.compile(r"[0-9]{1,18}")
    id_example = "42"
    batch_size = 10_000
    poll_seconds = 2

    def __init__(self, transport: Transport, settings: Settings) -> None:
        super().__init__(transport, settings)
        self._folder = Path(transport.state_folder) / "shell" / transport.host
        self._spool = Spool(self._folder)

    def version(self) -> str | None:
        return None

    def check_id(self, job_id: str) -> str:
        return str(int(super().check_id(job_id)))

    def listing(self, user: str | None, after: Cursor | None = None) -> Listing:
        since = time.time() - RECENT_SECONDS
        listing = self._query(
            self._not_over_before(since), user, lambda task: task.ended is None or task.ended >= since
        )
        listing.has_endings = True
        return listing

    def history(self, user: str | None, since: datetime, until: datetime | None = None) -> Listing:
        start, stop = since.timestamp(), until.timestamp() if until else math.inf
        return self._query(
            self._not_over_before(start),
            user,
            lambda task: task.ended is not None and start <= task.ended <= stop,
        )

    def details(self, ids: Sequence[str]) -> Listing:
        def select(queue: Queue) -> dict[range, list[int]]:
            wanted: dict[range, list[int]] = {}
            for task_id in self._numbers(ids):
                if span := queue.span_of(task_id):
                    wanted.setdefault(span, []).append(task_id)
            return wanted

        return self._query(select, with_raw=True)

    def tasks(self, array_ids: Sequence[str]) -> Listing:
        firsts = set(self._numbers(array_ids))
        return self._query(lambda queue: {ids: ids for ids in queue.spans if ids.start in firsts})

    def plan(self, request: Request) -> Plan:
        self._numbers((*request.after, *request.after_ok))
        return make_plan(request, self.transport, self._slots())

    def nodes(self) -> NodeListing:
        listing = self._query(self._not_over_before(time.time()), keep=lambda task: task.state is State.RUNNING)
        slots, used = self._slots(), sum(job.total_cores or 1 for job in listing.jobs)
        system = os.uname()
        node = Node(
            name=self.transport.host,
            state=state_by_use(used, slots),
            total_cores=slots,
            used_cores=used,
            total_memory=_memory(),
            jobs=tuple(job.id for job in listing.jobs),
            free_cores=max(slots - used, 0),
            facts=(("System", f"{system.sysname} {system.release} {system.machine}"), ("CPUs", str(_core_count()))),
        )
        return NodeListing([node], listing.warnings)

    def _slots(self) -> int:
        return self.settings.shell.slots or _core_count()

    def submit(self, plan: Plan) -> Receipt:
        assert isinstance(plan, ShellPlan)
        entry = self.transport.journal.begin(plan.argv, changes=True)
        try:
            receipt = self._submit(plan)
        except (OSError, RefusedError) as error:
            message = self._failure("store the job", error) if isinstance(error, OSError) else str(error)
            entry.finish("refused", message)
            raise RefusedError(message) from None
        entry.finish("accepted", " ".join(receipt.ids))
        return receipt

    def act(self, action: Action, ids: Sequence[str]) -> list[ActionResult]:
        numbers = self._numbers(ids)
        entry = self.transport.journal.begin((action.value, *ids), changes=True)
        try:
            by_id = self._act(action, numbers)
        except OSError as error:
            message = self._failure("change the jobs", error)
            entry.finish("failed", message)
            raise SchedulerError(message) from None
        results = [ActionResult(job_id, by_id[int(job_id)].ok, by_id[int(job_id)].message) for job_id in ids]
        outcome = f"{sum(result.ok for result in results)} of {len(results)} accepted"
        entry.finish(outcome, "\n".join(f"{result.id}: {result.message}" for result in results))
        return results

    def _submit(self, plan: ShellPlan) -> Receipt:
        make_private_folder(self._folder)
        with locks.changing(self._folder, self.transport.timeout, create=True):
            submission = plan.submission(self.transport.user, time.time())
            queue = Queue(self._spool)
            for task_id in (*submission.after, *submission.after_ok):
                if queue.span_of(task_id) is None:
                    raise RefusedError(f"There is no job {task_id} to wait for.")
            self._spool.flag_change()
            ids = self._spool.add(submission, os.environ, _umask())
            notes = self._wake_runner()
            with suppress(OSError):
                Queue(self._spool).prune(before=time.time() - KEPT_SECONDS)
        return Receipt(tuple(map(str, ids)), notes)

    def _act(self, action: Action, ids: Sequence[int]) -> dict[int, ActionResult]:
        if not self._spool.spans():
            return {task_id: ActionResult(str(task_id), False, "no such job") for task_id in ids}
        with locks.changing(self._folder, self.transport.timeout, create=True):
            self._spool.flag_change()
            queue = Queue(self._spool)
            if not locks.runner_is_alive(self._folder):
                for batch, task_id in queue.dead():
                    self._spool.update(batch, {task_id: batch.tasks[task_id].lost(time.time())})
            results = actions.apply(queue, action, ids, self.transport.user)
            self._wake_runner()  # if it fails, the next query says so
        return results

    def _wake_runner(self) -> tuple[str, ...]:
        """The caller holds `locks.changing`. Returns a warning if jobs are left waiting."""
        try:
            if not locks.runner_is_alive(self._folder) and Queue(self._spool).needs_runner():
                ensure_runner(self._folder, self.transport.timeout)
        except OSError as error:
            return (_stalled(error),)
        return ()

    def _query(
        self,
        select: _Selection,
        user: str | None = None,
        keep: Callable[[Task], bool] = lambda task: True,
        with_raw: bool = False,
    ) -> Listing:
        try:
            queue, warnings = self._look()
            listing = Listing(warnings=list(warnings))
            for span, wanted in select(queue).items():
                batch = queue.batch(span)
                if batch and user in (None, batch.submission.user):
                    ids = (i for i in wanted if i in batch.tasks and keep(batch.tasks[i]))
                    listing.jobs += to_jobs(queue, batch, ids, self.transport.host, with_raw)
                if batch is None and span in queue.unreadable:
                    _warn(listing, {span: queue.unreadable[span]}, wanted)
                elif batch:
                    _warn(listing, batch.damage, wanted)
        except OSError as error:
            raise SchedulerError(self._failure("read the jobs", error)) from None
        return listing

    def _look(self) -> tuple[Queue, tuple[str, ...]]:
        """The queue, and warnings. Replaces a runner that was killed or went with a reboot."""
        queue = Queue(self._spool)
        if not queue.spans or locks.runner_is_alive(self._folder) or not queue.needs_runner():
            return queue, ()
        running = {task_id for _, task_id in queue.running()}
        if locks.runner_is_alive(self._folder):
            return queue, ()
        # Whoever started those is gone, so what a second look still finds unrecorded will stay so.
        queue = Queue(self._spool)
        for batch, task_id in queue.dead():
            if task_id in running:  # only in memory: the next runner stores it
                batch.tasks[task_id] = batch.tasks[task_id].lost(time.time())
        if self.settings.read_only:
            return queue, (_stalled("read-only mode starts nothing"),) if queue.needs_runner() else ()
        try:
            with locks.changing(self._folder, timeout=0):
                return queue, self._wake_runner()
        except TimeoutError:  # whoever holds the lock will see to it
            return queue, ()
        except OSError as error:
            return queue, (_stalled(error),) if queue.needs_runner() else ()

    def _not_over_before(self, moment: float) -> _Selection:
        earliest = moment - 2  # some file systems round their times
        return lambda queue: {ids: ids for ids in queue.spans if (self._spool.ended_at(ids) or math.inf) >= earliest}

    def _numbers(self, ids: Iterable[str]) -> list[int]:
        return list(dict.fromkeys(int(self.check_id(job_id)) for job_id in ids))

    def _failure(self, attempt: str, error: OSError) -> str:
        return f"Cannot {attempt} in {self._folder}: {error.strerror or error}."


def _warn(listing: Listing, damage: Mapping[range, OSError], wanted: Iterable[int]) -> None:
    for ids, error in damage.items():
        if missed := [str(task_id) for task_id in wanted if task_id in ids]:
            which = f"job {ids[0]}" if len(ids) == 1 else f"jobs {ids[0]} to {ids[-1]}"
            cause = f"{error.filename}: {error.strerror}" if error.strerror else error
            listing.warnings.append(f"Cannot read {which}: {cause}.")
            listing.unreadable.update(missed)


def _stalled(cause: OSError | str) -> str:
    return f"No job will start or be stopped until the runner can be started: {cause}."


def _core_count() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _memory() -> int | None:
    with suppress(ValueError, OSError):
        return max(os.sysconf("SC_PHYS_PAGES"), 0) * os.sysconf("SC_PAGE_SIZE") or None
    return None


def _umask() -> int:
    # It can only be read by setting it; meanwhile other threads err on the private side.
    umask = os.umask(0o077)
    os.umask(umask)
    return umask
