"""The jobs that have ended. If this query fails, the unfinished jobs are still shown rightly."""

from datetime import datetime, timedelta

from oartui.model.errors import OartuiError
from oartui.monitor.feed import FeedContext, Wants
from oartui.monitor.feeds.jobs import JobFeed
from oartui.monitor.tracker import LAST_DAY

HISTORY_SECONDS = 60.0
_PIECE = timedelta(days=3)
_MOST_PIECES = 20
_OVERLAP = timedelta(minutes=5)


class HistoryFeed(JobFeed):
    """Fetches the last day's ended jobs once, and later those that ended without the listing showing it."""

    is_paced = False  # it only completes a listing

    def __init__(self, shared: FeedContext) -> None:
        super().__init__(shared)
        self.restart()

    def restart(self) -> None:
        self.warning: str | None = None
        self._known_until: datetime | None = None
        self._next_at = self.shared.clock.monotonic()
        self._polls_seen = self.shared.tracker.polls

    @property
    def has_answered(self) -> bool:
        return self._known_until is not None or self.warning is not None

    def refresh(self) -> None:
        self._next_at = self.shared.clock.monotonic()
        self._polls_seen = self.shared.tracker.polls

    def due_in(self, wants: Wants, now: float) -> float | None:
        tracker = self.shared.tracker
        follows_a_poll = tracker.is_fresh and tracker.polls > self._polls_seen
        is_old = tracker.tried_at is not None and tracker.tried_at >= self._next_at
        is_needed = self._known_until is None or tracker.needs_history
        return 0 if follows_a_poll and is_old and is_needed else None

    def fetch(self, wants: Wants) -> None:
        self._next_at = self.shared.clock.monotonic() + HISTORY_SECONDS
        now = self.shared.clock.now()
        try:
            self.shared.tracker.load_history(self._known_until or now - timedelta(days=1))
        except OartuiError as error:
            self.warning = f"Ended jobs may be missing: {error}"
        else:
            self._known_until = now - _OVERLAP
            self.warning = None


class OlderHistoryFeed(JobFeed):
    """Fetches a longer period that the user has asked for, in bounded pieces, the newest first."""

    is_paced = False

    def __init__(self, shared: FeedContext) -> None:
        super().__init__(shared)
        self.restart()

    def restart(self) -> None:
        period = self.shared.tracker.period
        now = self.shared.clock.now()
        self.warning: str | None = None
        self.loaded_back_to = None if period == LAST_DAY else min(period.until or now, now)
        """How far back the history has been fetched so far, or None once the whole period is there."""

    def due_in(self, wants: Wants, now: float) -> float | None:
        tracker = self.shared.tracker
        if self.loaded_back_to is None or not tracker.is_fresh or tracker.backlog:
            return None
        return self.shared.rested_at - now

    def fetch(self, wants: Wants) -> None:
        end = self.loaded_back_to
        assert end is not None
        start = self.shared.tracker.period.start(self.shared.clock.now())
        piece_start = max(end - max(_PIECE, (end - start) / _MOST_PIECES), start)
        self.loaded_back_to = piece_start if piece_start > start else None
        try:
            with self.then_rest():
                self.shared.tracker.load_history(piece_start, end)
        except OartuiError as error:
            self.loaded_back_to = None
            self.warning = f"Jobs that ended before {end.astimezone():%d %b} are missing: {error}"
