"""Answers about single jobs that do not change, so that no poll asks for them twice."""

import threading
from collections.abc import Callable, Hashable, Mapping, Sequence
from contextlib import suppress
from typing import Generic, TypeVar

from oartui.model.errors import SchedulerError
from oartui.model.job import Job

_TRIES = 3  # accounting trails the controller by seconds
_MOST_ASKED = 2000
_MOST_KEPT = 50_000

Answer = TypeVar("Answer")


def of_this_run(job: Job) -> Hashable:
    return job.id, job.submitted


class Memo(Generic[Answer]):
    """`ask` answers by job id, and leaves out what it cannot tell yet. Its failure costs only these answers."""

    def __init__(
        self, ask: Callable[[list[Job]], Mapping[str, Answer]], key: Callable[[Job], Hashable] = of_this_run
    ) -> None:
        self._ask = ask
        self._key = key
        self._lock = threading.Lock()
        self._answers: dict[Hashable, Answer] = {}
        self._tries: dict[Hashable, int] = {}

    def about(self, jobs: Sequence[Job], insists: bool = False) -> dict[str, Answer]:
        """Of too many jobs, the last ones are asked about. `insists` asks however often that was in vain."""
        keys = {job.id: self._key(job) for job in jobs}
        with self._lock:
            if len(self._tries) > _MOST_KEPT:
                self._tries.clear()
                self._answers.clear()
            latest = list({keys[job.id]: job for job in jobs}.items())[-_MOST_ASKED:]
            unknown = {key: job for key, job in latest if key not in self._answers}
            asked = {key: job for key, job in unknown.items() if insists or self._tries.get(key, 0) < _TRIES}
            self._tries.update((key, self._tries.get(key, 0) + 1) for key in asked)
        found: Mapping[str, Answer] = {}
        if asked:
            with suppress(SchedulerError):
                found = self._ask(list(asked.values()))
        with self._lock:
            self._answers.update((key, found[job.id]) for key, job in asked.items() if job.id in found)
            return {job_id: self._answers[key] for job_id, key in keys.items() if key in self._answers}
