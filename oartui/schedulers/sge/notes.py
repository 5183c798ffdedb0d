"""What Grid Engine forgets: how a job was submitted, that it was deleted, and when it went missing."""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from itertools import chain
from typing import Any

from oartui.model.errors import InputError, ParseError
from oartui.model.times import from_epoch
from oartui.schedulers.sge.ids import PLAIN, parse_ranges, ranges_text
from oartui.schedulers.sge.submit.options import Options
from oartui.store.notes import KEPT_SECONDS
from oartui.store.notes import Notes as Store

DELETED, KILLED, MISSED = "deleted", "killed", "missed"
"""Marks on tasks: removed while waiting, told to stop while running, and first found in neither qstat nor qacct."""

_MARK = re.compile(f"({DELETED}|{KILLED}|{MISSED}) (.*)")
_MOST_FOREIGN = 100_000


@dataclass(slots=True)
class Notes:
    """On one job number."""

    values: Mapping[str, Any]
    options: Options = field(default_factory=Options)
    marks: dict[str, dict[int, datetime]] = field(default_factory=dict)
    tasks: tuple[range, ...] = (PLAIN,)

    def __post_init__(self) -> None:
        with suppress(InputError, ParseError):
            # What qstat showed outranks what was sent, since defaults and qalter count.
            self.options = Options(self.values.get("sent", ()))
            seen = Options(self.values.get("seen", ()))
            if "sent" in self.values:
                seen.drop("-S")  # the launcher's
            self.options.override(seen)
            self.tasks = parse_ranges(self.values.get("only") or self.values.get("tasks", ""))
            for name, value in self.values.items():
                if match := _MARK.fullmatch(name):
                    tasks = chain.from_iterable(parse_ranges(match[2]))
                    self.marks.setdefault(match[1], {}).update(dict.fromkeys(tasks, from_epoch(value)))

    @property
    def submitted(self) -> datetime | None:
        return from_epoch(self.values["submitted"]) if "submitted" in self.values else None

    def has(self, task: int) -> bool:
        return any(task in tasks for tasks in self.tasks)

    def marked(self, kind: str, task: int) -> datetime | None:
        return self.marks.get(kind, {}).get(task)

    def deleted_rests(self) -> dict[str, tuple[datetime, int]]:
        """The time and the number of tasks, by id."""
        rests = ((name, value) for name, value in self.values.items() if name.startswith("rest "))
        return {name.removeprefix("rest "): (from_epoch(value[0]), value[1]) for name, value in rests}


class Ledger:
    """Notes on the user's own jobs go to the memory. Those on others' last as long as the process."""

    def __init__(self, memory: Store[Mapping[str, Any]], user: str) -> None:
        self._memory = memory
        self._user = user
        self._foreign: dict[str, Mapping[str, Any]] = {}

    def recall(self, number: str, submitted: datetime | None = None) -> Mapping[str, Any]:
        """Without a time, on the latest job of that number."""
        foreign = self._foreign.get(number)
        if foreign and (submitted is None or foreign["submitted"] == submitted.timestamp()):
            return foreign
        return self._memory.recall(number, submitted)

    def keep(self, number: str, submitted: datetime, values: Mapping[str, Any]) -> None:
        values = {**self.recall(number, submitted), **values, "submitted": submitted.timestamp()}
        if values.get("user") == self._user:
            self._memory.keep(number, submitted, values)
        else:
            if len(self._foreign) > _MOST_FOREIGN:
                self._foreign = {}
            self._foreign[number] = values

    def mark(self, number: str, submitted: datetime, kind: str, tasks: Iterable[int], now: datetime) -> None:
        self.keep(number, submitted, {f"{kind} {ranges_text(tasks)}": now.timestamp()})
        if kind != MISSED:
            self._list_deletion(number, now)

    def mark_rest(self, job_id: str, submitted: datetime, count: int, now: datetime) -> None:
        number = job_id.partition(".")[0]
        self.keep(number, submitted, {f"rest {job_id}": [now.timestamp(), count]})
        self._list_deletion(number, now)

    def _list_deletion(self, number: str, now: datetime) -> None:
        # The memory cannot be searched, so each day has a list.
        day = now.replace(hour=0, minute=0, second=0, microsecond=0)
        self._memory.keep(f"deleted on {day:%F}", day, {number: True})

    def deletions(self, since: datetime, now: datetime) -> Iterator[str]:
        """The numbers of the jobs that had a task deleted since that day."""
        for days in range(min((now - since).days + 2, KEPT_SECONDS // 86400)):
            yield from self._memory.recall(f"deleted on {now - timedelta(days):%F}", None)

    def save(self) -> None:
        self._memory.save()
