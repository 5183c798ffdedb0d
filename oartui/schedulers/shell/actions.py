"""Hold, resume and delete, as changes to the stored tasks."""

import time
from collections.abc import Iterable

from oartui.model.action import Action, ActionResult
from oartui.model.job import Job, State
from oartui.schedulers.shell.records import Task
from oartui.schedulers.shell.runner.queue import Queue
from oartui.schedulers.shell.runner.spool import Batch


def apply(queue: Queue, action: Action, ids: Iterable[int], user: str) -> dict[int, ActionResult]:
    """The caller holds `locks.changing`."""
    obstacles: dict[int, str | None] = {}
    changes: dict[range, tuple[Batch, dict[int, Task]]] = {}
    for task_id in ids:
        obstacles[task_id] = _obstacle(queue, action, task_id)
        if obstacles[task_id] is None:
            batch = queue.writable_batch(task_id)
            _, changed = changes.setdefault(batch.ids, (batch, {}))
            changed[task_id] = _after(action, batch.tasks[task_id], user)
    for batch, changed in changes.values():
        try:
            queue.spool.update(batch, changed)
        except OSError as error:
            missed = (task_id for task_id, task in changed.items() if batch.tasks[task_id] != task)
            obstacles |= dict.fromkeys(missed, f"cannot store the change: {error.strerror or error}")
    return {
        task_id: ActionResult(str(task_id), obstacle is None, obstacle or f"{action.value} requested")
        for task_id, obstacle in obstacles.items()
    }


def _obstacle(queue: Queue, action: Action, task_id: int) -> str | None:
    batch, task = queue.batch_of(task_id), queue.task(task_id)
    if batch is None or task is None:
        return "its record cannot be read" if queue.span_of(task_id) else "no such job"
    is_resuming_unheld = action is Action.RESUME and task.state is State.PENDING
    if is_resuming_unheld and (blockage := queue.blockage(batch.submission)):
        return f"{blockage}; delete it and submit it again"
    return action.obstacle(Job(str(task_id), task.state, left_queue=task.finished))


def _after(action: Action, task: Task, user: str) -> Task:
    if action is not Action.DELETE:
        return Task(State.HELD if action is Action.HOLD else State.PENDING)
    if task.state is State.RUNNING:
        return task._replace(deleted_by=user)  # the runner does the rest
    return Task(State.CANCELLED, ended=time.time(), deleted_by=user)
