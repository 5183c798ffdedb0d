"""What the logs add to the scheduler's word on a job."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from oartui.diagnosis.causes import Diagnosis
from oartui.diagnosis.load import Load
from oartui.model.job import Usage

_COUNTER = re.compile(r"(?i)(?:global[_ ]?|train/|trainer/)?(?:step|iter|iteration|it|epoch|update|episode|round)s?")


@dataclass(frozen=True, slots=True)
class Progress:
    share: float
    needs: timedelta | None = None
    """From the time of the last output."""
    is_one_step: bool = False
    """It measures a part of the job, such as an epoch, so the whole needs at least that."""
    restarts: bool = False
    first_seen: tuple[float, float] | None = None
    """The time and share at which watching began."""
    total: float | None = None


@dataclass(frozen=True, slots=True)
class Insight:
    is_read: bool = False
    diagnosis: Diagnosis | None = None
    progress: Progress | None = None
    metrics: Mapping[str, Sequence[float]] = field(default_factory=dict)
    """The latest values of each, the most telling metric first."""
    diverged: str | None = None
    """The metric that is no longer a number."""
    last_line: str | None = None
    last_output: float | None = None
    usual_pause: float | None = None
    prefers_stderr: bool = False
    real_log: str | None = None
    """The file that a workflow's step wrote to, where the scheduler's log only points there."""
    problem: str | None = None
    """With a pattern of the user's."""
    usage: Usage | None = None
    usage_at: datetime | None = None
    """When that was asked for."""
    load: Load | None = None
    why_not_live: str | None = None
    waiting: Sequence[str] = ()
    """Sentences with numbers on why it waits."""
    retries: Sequence[str] = ()
    """Sentences on its chain of retries."""
    can_extend: bool | None = None
    """Asked only once it matters."""

    @property
    def last_values(self) -> dict[str, float]:
        return {name: values[-1] for name, values in self.metrics.items()}


def is_counter(name: str) -> bool:
    """Whether a metric only says how far the run is."""
    return _COUNTER.fullmatch(name) is not None
