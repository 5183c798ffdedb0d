"""From stored records to `Job`s."""

from collections.abc import Iterable, Iterator
from datetime import datetime, timedelta

from oartui.model.exits import describe_exit
from oartui.model.job import Job, State, Usage
from oartui.model.times import from_epoch
from oartui.schedulers.shell.records import Task, to_fields
from oartui.schedulers.shell.runner.queue import Queue
from oartui.schedulers.shell.runner.spool import Batch


def to_jobs(queue: Queue, batch: Batch, ids: Iterable[int], host: str, with_raw: bool) -> Iterator[Job]:
    job = batch.submission
    is_array = len(batch.ids) > 1
    array_id = str(batch.ids.start) if is_array else None
    depends_on = tuple(dict.fromkeys(map(str, (*job.after, *job.after_ok))))
    submitted = from_epoch(job.submitted)
    walltime = _duration(job.walltime)
    waiting: tuple[State, str | None] = (State.PENDING, "waits for a free core")
    if not queue.dependencies_met(job):
        blockage = queue.blockage(job)
        waiting = (State.BLOCKED if blockage else State.PENDING, blockage)
    shared_raw = to_fields(job)

    for task_id in ids:
        task = batch.tasks[task_id]
        state, reason = waiting if task.state is State.PENDING else (task.state, _reason(task))
        is_lost, has_started = state is State.UNKNOWN, task.started is not None
        started, ended = _moment(task.started), None if is_lost else _moment(task.ended)
        stdout, stderr = job.logs(task_id)
        yield Job(
            id=str(task_id),
            state=state,
            native_state=state.value,
            reason=reason,
            name=job.name,
            user=job.user,
            command=job.line,
            workdir=job.workdir,
            stdout=stdout,
            stderr=stderr,
            array_id=array_id,
            array_index=batch.submission.number(task_id - batch.ids.start) if is_array else None,
            depends_on=depends_on,
            submitted=submitted,
            started=started,
            ended=ended,
            walltime=walltime,
            elapsed=max(ended - started, timedelta(0)) if started and ended else None,
            hosts=(host,) if has_started else (),
            node_count=1,
            total_cores=job.cores,
            exit_code=task.exit_code,
            signal=task.signal,
            usage=None if task.cpu_seconds is None else Usage(_duration(task.cpu_seconds), task.peak_memory),
            raw={**shared_raw, **to_fields(task), "state": task.state.value} if with_raw else None,
            left_queue=is_lost,
            facts=(("Process group", str(task.pid)),) if state is State.RUNNING else (),
        )


def _reason(task: Task) -> str | None:
    match task.state:
        case State.HELD:
            return "held"
        case State.TIMEOUT:
            return "hit its walltime"
        case State.CANCELLED:
            return f"deleted by {task.deleted_by}"
        case State.UNKNOWN:
            return "its runner was killed or the machine restarted; no details of how it ended"
        case State.FAILED if task.start_error:
            return f"could not start: {task.start_error}"
        case State.FAILED:
            return describe_exit(task.exit_code, task.signal)
    return None


def _moment(seconds: float | None) -> datetime | None:
    return None if seconds is None else from_epoch(seconds)


def _duration(seconds: float | None) -> timedelta | None:
    return None if seconds is None else timedelta(seconds=seconds)
