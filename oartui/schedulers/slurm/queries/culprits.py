"""Jobs that Slurm keeps blocked for a failure which a later run of the same job has mended."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace

from oartui.model.job import Job, State
from oartui.schedulers.slurm.queries.memo import Memo

_BLAME = re.compile(r"can never start: (\S+) did not succeed")


class Culprits:
    def __init__(self, look_up: Callable[[list[str]], list[Job]]) -> None:
        self._look_up = look_up
        self._memo = Memo(self._ask, key=lambda job: (job.id, job.submitted, job.reason))

    def added(self, jobs: Sequence[Job], is_whole_queue: bool) -> list[Job]:
        """Those of the jobs that there is more to say about. A job that has left the queue cannot be requeued."""
        blamed = {job.id: culprit for job in jobs if job.state is State.BLOCKED and (culprit := _culprit(job))}
        if not blamed:
            return []
        blocked = [job for job in jobs if job.id in blamed]
        mended = _mended(jobs)
        memo = self._memo if is_whole_queue else Memo(self._ask)
        elsewhere = memo.about([job for job in blocked if blamed[job.id] not in mended])
        chosen = (job for job in blocked if mended.get(blamed[job.id]) or elsewhere.get(job.id))
        return [_reworded(job, blamed[job.id]) for job in chosen]

    def _ask(self, jobs: list[Job]) -> dict[str, bool]:
        blamed = {job.id: _culprit(job) or "" for job in jobs}
        mended = _mended(self._look_up(sorted(set(blamed.values()))))
        return {job_id: mended.get(culprit, False) for job_id, culprit in blamed.items()}


def _culprit(job: Job) -> str | None:
    match = _BLAME.fullmatch(job.reason or "")
    return match[1] if match else None


def _mended(jobs: Sequence[Job]) -> dict[str, bool]:
    """For each job and array, whether it was requeued and has not failed since."""
    failed = set()
    requeued = set()
    known = set()
    for job in jobs:
        names = {job.id, job.array_id or job.id}
        known |= names
        if job.finished and job.state is not State.COMPLETED:
            failed |= names
        elif job.restarts != 0:
            requeued |= names
    return {name: name in requeued and name not in failed for name in known}


def _reworded(job: Job, culprit: str) -> Job:
    remark = (
        f"Slurm does not look at {culprit} again until the dependency is set anew, "
        f"with scontrol update JobId={job.id} Dependency=..."
    )
    reason = f"can never start: an earlier run of {culprit} did not succeed"
    return replace(job, reason=reason, remarks=(*job.remarks, remark))
