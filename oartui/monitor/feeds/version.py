"""The scheduler's version, asked once, after the first rows."""

from oartui.monitor.feed import Feed, Wants


class VersionFeed(Feed[str | None]):
    def initial(self) -> None:
        return None

    def due_in(self, wants: Wants, now: float) -> float | None:
        was_asked = self.latest.at is not None or self.latest.error is not None
        return 0 if self.shared.tracker.is_fresh and not was_asked else None

    def fetch(self, wants: Wants) -> str | None:
        return self.shared.cluster.scheduler.version()
