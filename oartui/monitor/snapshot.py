"""What the screens draw: the last good picture of one cluster, and of several."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any, TypeVar

from oartui.diagnosis.insight import Insight
from oartui.model.action import Action
from oartui.model.flag import Flag
from oartui.model.job import Job
from oartui.model.key import JobKey
from oartui.model.times import Period
from oartui.monitor.feed import Feed, Fetched
from oartui.monitor.feeds.log_ends import LogEndsFeed
from oartui.monitor.feeds.usage import ExtensionFeed, UsageFeed
from oartui.monitor.tracker import LAST_DAY
from oartui.query.job_set import JobSet

T = TypeVar("T")


@dataclass(frozen=True, slots=True, kw_only=True)
class Snapshot:
    user: str | None
    """Whose jobs these are; None for everyone's."""
    feeds: Mapping[type[Feed[Any]], Fetched[Any]]
    jobs: Mapping[str, Job] = field(default_factory=dict)
    """By id. The same object for as long as no job changes."""
    updated: datetime | None = None
    error: str | None = None
    """Why the jobs are stale, if they are."""
    warnings: tuple[str, ...] = ()
    backlog: int = 0
    """How many full records are still to be fetched."""
    has_history: bool = False
    requested: Mapping[str, Action] = field(default_factory=dict)
    limitations: tuple[str, ...] = ()
    """What this cluster cannot tell, such as the history where there is no accounting."""
    period: Period = LAST_DAY
    loaded_back_to: datetime | None = None
    """How far the older history has come, while it is loading."""

    def fetched(self, kind: type[Feed[T]]) -> Fetched[T]:
        return self.feeds[kind]

    def insight(self, job: Job) -> Insight:
        """All that is known of a job beyond its record."""
        insight = self.fetched(LogEndsFeed).value.of(job)
        if measured := self.fetched(UsageFeed).value.get(job):
            insight = replace(insight, usage=measured.usage, usage_at=measured.at)
        can_extend = self.fetched(ExtensionFeed).value.get(job)
        return insight if can_extend is None else replace(insight, can_extend=can_extend)


@dataclass(frozen=True, slots=True)
class Picture:
    """The snapshots of a session's clusters."""

    snapshots: Mapping[str, Snapshot]
    jobs: JobSet
    """The same object for as long as no job changes."""

    @property
    def main(self) -> Snapshot:
        """That of the cluster where new jobs go."""
        return next(iter(self.snapshots.values()))

    @property
    def is_loading(self) -> bool:
        return any(snapshot.backlog for snapshot in self.snapshots.values())

    @property
    def is_complete(self) -> bool:
        return not self.is_loading and all(snapshot.has_history for snapshot in self.snapshots.values())

    def insight(self, job: Job) -> Insight:
        return self.snapshots[job.cluster].insight(job)

    def flags(self, job: Job) -> Sequence[Flag]:
        return self.snapshots[job.cluster].fetched(LogEndsFeed).value.flags(job)

    def flagged(self) -> dict[JobKey, Sequence[Flag]]:
        """Of the jobs whose logs have been read."""
        keys = (key for snapshot in self.snapshots.values() for key in snapshot.fetched(LogEndsFeed).value.flagged)
        return {key: flags for key in keys if key in self.jobs and (flags := self.flags(self.jobs[key]))}

    def requested(self, job: Job) -> Action | None:
        return self.snapshots[job.cluster].requested.get(job.id)
