"""Where a user stands with the scheduler."""

from dataclasses import dataclass, field


@dataclass(frozen=True, slots=True)
class Limit:
    scope: str
    """Whose it is: `QOS single, per user`."""
    name: str
    """What it counts, in the plural: `running jobs`, `cores`, `MB of memory`."""
    used: float | None
    """None for a limit on each job."""
    allowed: float
    holds: str = field(default="", repr=False)
    """For the scheduler's package, which tells by it the jobs that count."""

    def __str__(self) -> str:
        if self.used is None:
            return f"at most {self.allowed:,.0f} {self.name}"
        return f"{self.used:,.0f} of {self.allowed:,.0f} {self.name}"


@dataclass(frozen=True, slots=True, kw_only=True)
class Standing:
    fair_share: dict[str, float] | None = None
    """By account, from 0 to 1. Higher starts sooner."""
    karma: float | None = None
    """Lower starts sooner."""
    asked_core_hours: float | None = None
    used_core_hours: float | None = None
    limits: tuple[Limit, ...] = ()
