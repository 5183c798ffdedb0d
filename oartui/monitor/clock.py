"""The time, in a form that a test can replace."""

import time
from datetime import datetime

from oartui.model.times import from_epoch


class Clock:
    def monotonic(self) -> float:
        return time.monotonic()

    def now(self) -> datetime:
        return from_epoch(time.time())
