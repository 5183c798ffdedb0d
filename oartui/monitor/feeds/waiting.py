"""Why the selected job waits, in numbers."""

from collections.abc import Sequence

from oartui.model.dependencies import unfinished_dependencies
from oartui.model.job import Job, State
from oartui.monitor.feed import FeedContext, Wants
from oartui.monitor.feeds.selected import SelectedJobFeed

LASTS_SECONDS = 120.0


class WaitingFeed(SelectedJobFeed[Sequence[str]]):
    def __init__(self, shared: FeedContext) -> None:
        super().__init__(shared)
        self._not_before = 0.0

    def applies_to(self, job: Job) -> bool:
        tracker = self.shared.tracker
        if job.state is not State.PENDING or not job.detailed or not tracker.is_fresh:
            return False
        return not unfinished_dependencies(job, tracker.jobs)

    def lasts(self, asked_about: Job, job: Job) -> float:
        return LASTS_SECONDS if asked_about.reason == job.reason else 0

    def due_in(self, wants: Wants, now: float) -> float | None:
        due_in = super().due_in(wants, now)
        return None if due_in is None else max(due_in, self._not_before - now)

    def ask(self, job: Job) -> Sequence[str]:
        clock = self.shared.clock
        began = clock.monotonic()
        sentences = self.shared.cluster.why_waiting(job)
        # The query reads everyone's jobs, so it may take only a tenth of the time.
        self._not_before = began + 10 * (clock.monotonic() - began)
        return sentences
