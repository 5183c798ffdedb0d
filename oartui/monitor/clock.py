"""The time, in a form that a test can replace."""

import time
from collections.abc import Callable
from datetime import datetime, timezone


class Clock:
    def __init__(self, now: Callable[[], datetime] = lambda: datetime.now(timezone.utc)) -> None:
        """`now` should be the cluster's, since jobs' times are compared with it."""
        self._now = now

    def monotonic(self) -> float:
        return time.monotonic()

    def now(self) -> datetime:
        return self._now()
