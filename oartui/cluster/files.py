"""Logs on a cluster's disks, for the screens, which see no transport."""

from collections.abc import Callable

from oartui.logs.follower import Follower
from oartui.logs.search import Match, search
from oartui.model.needle import Needle
from oartui.transport.base import Transport


class Files:
    def __init__(self, transport: Transport) -> None:
        self._transport = transport

    def follow(self, path: str, rows: int, on_change: Callable[[], object]) -> Follower:
        """Returns at once. The caller closes it."""
        return Follower(self._transport, path, rows, on_change)

    def search(
        self, path: str, needle: Needle, origin: int | None, backwards: bool, goes_on: Callable[[float], bool]
    ) -> Match | None:
        """Blocks, on a dead mount for ever."""
        return search(self._transport, path, needle, origin, backwards, goes_on)
