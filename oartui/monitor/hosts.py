"""The cluster's hosts and its plan, as last seen."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta

from oartui.model.errors import OartuiError
from oartui.model.node import Booking, Node
from oartui.schedulers.interface import Scheduler

PLAN_AHEAD = timedelta(days=14)


@dataclass(frozen=True, slots=True)
class Hosts:
    nodes: Sequence[Node] = ()
    bookings: Mapping[str, Sequence[Booking]] = field(default_factory=dict)
    """By a host's short name, in order of start."""
    updated: datetime | None = None
    error: str | None = None
    warnings: Sequence[str] = ()

    def on(self, node: Node) -> Sequence[Booking]:
        return self.bookings.get(_short(node.name), ())


def _short(host: str) -> str:
    return host if host[:1].isdigit() else host.partition(".")[0]


def look_at_hosts(backend: Scheduler, earlier: Hosts, now: datetime) -> Hosts:
    try:
        listing = backend.nodes()
    except OartuiError as error:
        return replace(earlier, error=str(error))
    bookings: dict[str, list[Booking]] = {}
    try:
        for booking in sorted(backend.bookings(now + PLAN_AHEAD), key=lambda booking: booking.start):
            for host in booking.hosts:
                bookings.setdefault(_short(host), []).append(booking)
    except OartuiError as error:
        listing.warnings.insert(0, f"The timeline is empty: {error}")
    return Hosts(
        earlier.nodes if listing.nodes == earlier.nodes else listing.nodes, bookings, now, None, listing.warnings
    )
