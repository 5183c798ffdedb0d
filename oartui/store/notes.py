"""Notes on jobs, kept for when the scheduler has forgotten them.

Each write is a new file, so two instances need no lock, also on NFS. Reading merges the files, and a write
now and then replaces those that it has read by one.
"""

import os
import threading
import time
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from oartui.store.files import read_record, write_record

KEPT_SECONDS = 180 * 86400
_MOST_FILES = 40
_SAME_JOB_SECONDS = 120  # a time that we took ourselves at submission differs a little from the scheduler's
_LOOK_AGAIN_SECONDS = 2.0


class _Entry(NamedTuple):
    submitted: float
    written: float
    values: Mapping[str, Any]


class Memory:
    """Keyed by id and submission time, since schedulers reuse ids. No failure of the disk is an error."""

    def __init__(self, folder: Path, read_only: bool = False) -> None:
        self._read_only = read_only
        self.folder = folder
        self._lock = threading.Lock()
        self._entries: dict[str, tuple[_Entry, ...]] = {}
        self._files_seen: set[str] = set()
        self._files_read: set[str] = set()
        self._looked_at: float | None = None
        self._unsaved: list[tuple[str, _Entry]] = []

    def recall(self, key: str, submitted: datetime | None) -> Mapping[str, Any]:
        """What was kept, or nothing. Without a submission time, the latest job under that key."""
        with self._lock:
            self._load()
            entries = self._entries.get(key, ())
            entry = self._find(key, submitted.timestamp()) if submitted else max(entries, key=_age, default=None)
            return entry.values if entry else {}

    def latest(self, count: int) -> list[Mapping[str, Any]]:
        with self._lock:
            self._load()
            entries = sorted((entry for kept in self._entries.values() for entry in kept), key=lambda e: -e.written)
            return [entry.values for entry in entries[:count]]

    def keep(self, key: str, submitted: datetime, values: Mapping[str, Any]) -> None:
        """Add JSON values to what is kept for the job. Cheap if they are known; `save` writes the new ones."""
        with self._lock:
            self._load()
            known = self._find(key, submitted.timestamp())
            if known is None or any(known.values.get(name) != value for name, value in values.items()):
                entry = _Entry(submitted.timestamp(), time.time(), _shared(values))
                self._merge(key, entry)
                self._unsaved.append((key, entry))

    def save(self) -> None:
        with self._lock, suppress(OSError):
            if self._read_only or not self._unsaved:
                self._unsaved = []
                return
            replaced = set(self._files_read) if len(self._files_read) >= _MOST_FILES else set()
            entries, self._unsaved = self._unsaved, []
            if replaced:
                oldest = time.time() - KEPT_SECONDS
                entries = [(key, e) for key, kept in self._entries.items() for e in kept if e.written > oldest]
            name = f"{time.time_ns()}-{os.urandom(4).hex()}.json"
            rows = [
                {"id": key, "submitted": e.submitted, "written": e.written, "values": e.values} for key, e in entries
            ]
            write_record(self.folder / name, {"jobs": rows})
            self._files_seen.add(name)
            self._files_read = (self._files_read - replaced) | {name}
            for old in replaced:
                (self.folder / old).unlink(missing_ok=True)

    def _find(self, key: str, submitted: float) -> _Entry | None:
        for entry in self._entries.get(key, ()):
            if abs(entry.submitted - submitted) <= _SAME_JOB_SECONDS:
                return entry
        return None

    def _merge(self, key: str, entry: _Entry) -> None:
        entries = self._entries.get(key, ())
        if entries and (known := self._find(key, entry.submitted)):
            entries = tuple(other for other in entries if other is not known)
            older, newer = sorted((known, entry), key=lambda each: each.written)
            entry = _Entry(newer.submitted, newer.written, _shared({**older.values, **newer.values}))
        self._entries[key] = (*entries, entry)

    def _load(self) -> None:
        if self._looked_at is not None and time.monotonic() - self._looked_at < _LOOK_AGAIN_SECONDS:
            return
        try:
            names = sorted(name for name in os.listdir(self.folder) if name[0] != "." and name not in self._files_seen)
        except OSError:
            names = []
        for name in names:
            self._files_seen.add(name)
            # A damaged file, or one of a newer format, is never counted as read, and so never replaced.
            with suppress(OSError, KeyError, TypeError, ValueError):
                for row in read_record(self.folder / name)["jobs"]:
                    self._merge(
                        str(row["id"]), _Entry(float(row["submitted"]), float(row["written"]), _shared(row["values"]))
                    )
                self._files_read.add(name)
        self._looked_at = time.monotonic()


def _shared(values: Mapping[str, Any]) -> Mapping[str, Any]:
    """One copy for the many jobs that have the same notes. Only text is compared, since 1 equals True."""
    copy = dict(values)
    return _one_copy(tuple(copy.items())) if set(map(type, copy.values())) <= {str, type(None)} else copy


@lru_cache(maxsize=256)
def _one_copy(items: tuple[tuple[str, str | None], ...]) -> Mapping[str, Any]:
    return dict(items)


def _age(entry: _Entry) -> float:
    return entry.submitted
