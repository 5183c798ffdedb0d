"""The jobs of several clusters as one table."""

from collections.abc import Iterator, Mapping, ValuesView
from itertools import chain

from oartui.model.job import Job
from oartui.model.key import JobKey


class JobSet(Mapping[JobKey, Job]):
    """A read-only view of several clusters' jobs by `JobKey`. It copies nothing."""

    def __init__(self, by_cluster: Mapping[str, Mapping[str, Job]] | None = None) -> None:
        self._by_cluster = by_cluster or {}

    def __getitem__(self, key: JobKey) -> Job:
        return self._by_cluster[key.cluster][key.id]

    def __iter__(self) -> Iterator[JobKey]:
        return (job.key for job in self.values())

    def __len__(self) -> int:
        return sum(map(len, self._by_cluster.values()))

    def values(self) -> ValuesView[Job]:
        return _Jobs(self)

    def on(self, cluster: str) -> Mapping[str, Job]:
        """One cluster's jobs by id, which is how jobs name their dependencies."""
        return self._by_cluster.get(cluster, {})

    def each_cluster(self) -> ValuesView[Mapping[str, Job]]:
        return self._by_cluster.values()


class _Jobs(ValuesView[Job]):
    """A faster `values()`. The default view would build and look up a key for each job."""

    def __init__(self, jobs: JobSet) -> None:
        super().__init__(jobs)
        self._jobs = jobs

    def __iter__(self) -> Iterator[Job]:
        return chain.from_iterable(jobs.values() for jobs in self._jobs.each_cluster())
