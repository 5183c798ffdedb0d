"""When files were last written, for any number of files in a few round trips."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import datetime

from more_itertools import sliced

from oartui.model.times import from_epoch
from oartui.transport.base import Transport

FILES_AT_ONCE = 500
_MOST_ONE_BY_ONE = 4


def dates_of(paths: Sequence[str], transport: Transport, any_kind: bool = False) -> dict[str, datetime]:
    """By path, the dates of the regular files among these. A file that cannot be reached is left out."""
    stat = _stat_each if transport.is_local or len(paths) <= _MOST_ONE_BY_ONE else _stat_in_batches
    return {path: from_epoch(modified) for path, is_file, modified in stat(paths, transport) if is_file or any_kind}


def _stat_each(paths: Sequence[str], transport: Transport) -> Iterator[tuple[str, bool, float]]:
    for path in paths:
        with suppress(OSError):
            info = transport.stat(path)
            yield path, info.kind == "file", info.modified


def _stat_in_batches(paths: Sequence[str], transport: Transport) -> Iterator[tuple[str, bool, float]]:
    for batch in sliced(paths, FILES_AT_ONCE):
        reply = transport.run(["stat", "-L", "--printf", r"%A %.6Y %n\0", "--", *batch], env={"LC_ALL": "C"})
        for entry in reply.stdout.split("\0")[:-1]:
            mode, modified, path = entry.split(" ", 2)
            yield path, mode.startswith("-"), float(modified)
