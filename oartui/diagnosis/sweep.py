"""An array's failures, counted by cause."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from oartui.diagnosis.causes import diagnose, needs_logs
from oartui.diagnosis.outlook import Insight
from oartui.model.job import FAILURES, Job

NOT_READ = "not read"


@dataclass(frozen=True, slots=True)
class Group:
    cause: str
    count: int
    example: Job


def failures_by_cause(tasks: Iterable[Job], insight_of: Callable[[Job], Insight]) -> list[Group]:
    """The most common first. Tasks whose logs have not been read come last."""
    groups: dict[str, list[Job]] = {}
    stated: dict[tuple[object, ...], str] = {}
    for task in tasks:
        if task.state not in FAILURES:
            continue
        if needs_logs(task):
            diagnosis = insight_of(task).diagnosis
            cause = diagnosis.cause if diagnosis else NOT_READ
        elif (task.state, task.reason) in stated:
            cause = stated[task.state, task.reason]
        else:
            diagnosis = diagnose(task)
            cause = diagnosis.cause if diagnosis else NOT_READ
            stated[task.state, task.reason] = cause
        groups.setdefault(cause, []).append(task)
    counted = (
        Group(_own_words(members, insight_of) or cause, len(members), members[0]) for cause, members in groups.items()
    )
    return sorted(counted, key=lambda group: (group.cause == NOT_READ, -group.count, group.cause))


def _own_words(tasks: list[Job], insight_of: Callable[[Job], Insight]) -> str | None:
    """The error itself, with its numbers and paths, if it is the same for all."""
    found = [insight_of(task).diagnosis for task in tasks]
    said = {each.evidence if each and not each.is_from_rule else None for each in found}
    return (said.pop() or "")[:80] if len(said) == 1 else None


def in_one_line(groups: list[Group]) -> str:
    return f"{sum(g.count for g in groups):,} failed: " + ", ".join(f"{g.count:,} {g.cause}" for g in groups)
