"""What is free now, a row for each host with its timeline, and the selected host's details."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import datetime
from functools import partial

from textual import events
from textual.app import ComposeResult

from oartui.model.errors import InputError
from oartui.model.node import Booking, Node
from oartui.model.wording import byte_size, counted, listed, long_duration, short_time
from oartui.query.filter import parse_filter
from oartui.query.nodes import NODES as VOCABULARY
from oartui.query.nodes import Free, free_now, sort_nodes
from oartui.query.rows import Sort
from oartui.ui import bars
from oartui.ui.actions import NODES, Command
from oartui.ui.nodes.table import NODE_LOOKS, NodeTable
from oartui.ui.nodes.timeline import LEGEND
from oartui.ui.screens.base import KeyedScreen, key_name
from oartui.ui.screens.dialogs import Choice, Chooser, Snug
from oartui.ui.session import Session
from oartui.ui.spans import Line, Painted, cut, labelled, paragraph, span
from oartui.ui.widgets.canvas import Drawing, plain
from oartui.ui.widgets.field import PromptRow
from oartui.ui.widgets.pages import Pages

_SORTS = (
    ("n", "name", "Name"),
    ("s", "state", "State"),
    ("c", "cores", "Free cores"),
    ("p", "gpus", "Free GPUs"),
    ("m", "memory", "Memory"),
)
_MOST_BOOKINGS = 200


class NodesScreen(KeyedScreen):
    KIND = NODES
    HINTS = ("host_jobs", "jobs", "filter", "sort", "zoom_in", "zoom_out", "help", "close")

    def __init__(self, session: Session, show_jobs: Callable[[Node], None]) -> None:
        super().__init__()
        self._session, self._show_jobs = session, show_jobs
        self.table = NodeTable(session.cluster.user, self._show_selection, self.do_host_jobs)
        self._detail = Pages("host")
        self._summary = Snug(self._draw_summary, "free")
        self._legend = Drawing(self._draw_legend, "legend")
        self._footer = Drawing(self.draw_footer, "footer")
        self._prompt = PromptRow("/", "gpu  state:idle,mixed  queue:debug  !name:login*")
        self._filter, self._filter_error = "", ""
        self._sort = Sort("name")
        self._arranged: object = None
        self._free: list[tuple[str, Free]] = []
        self._summary_height = 0

    def compose(self) -> ComposeResult:
        yield Drawing(self._draw_header, "header")
        yield from (self._summary, self.table, self._legend, self._detail, self._prompt, self._footer)

    def on_mount(self) -> None:
        self._session.monitor.watch_hosts(True)
        self.update()

    def on_unmount(self) -> None:
        self._session.monitor.watch_hosts(False)

    @property
    def scrolled(self) -> NodeTable | Pages:
        return self.table if self.table.is_active else self._detail

    def label_of(self, command: Command) -> str:
        return command.label or ""

    def update(self) -> None:
        table = self.table
        hosts = table.hosts = self._session.monitor.snapshot.hosts
        if (inputs := (id(hosts.nodes), self._filter, self._sort)) != self._arranged:
            self._arranged = inputs
            table.show(sort_nodes(filter(parse_filter(self._filter, VOCABULARY), hosts.nodes), self._sort))
            self._free = free_now(table.nodes) if table.nodes else []
        asking = (
            f"Asking {self._session.cluster.backend.title} for its nodes…"
            if hosts.updated is None
            else "There are no nodes."
        )
        table.empty_text = "No host matches the filter." if hosts.nodes else hosts.error or asking
        if (height := len(self._draw_summary(self.size.width or 80, 0))) != self._summary_height:
            self._summary_height = height
            self._summary.refresh(layout=True)
        self._show_selection()
        self.redraw()

    def _show_selection(self) -> None:
        node = self.table.node
        self.table.redraw()
        if node is None:
            self._detail.show((), lambda width: [])
        else:
            lines = partial(_host_lines, node, self.table.hosts.on(node), self.host.now())
            self._detail.show([span(node.name, "strong")], lines, from_top=self.table.is_active)

    def _draw_header(self, width: int, height: int) -> list[Painted]:
        hosts, session = self.table.hosts, self._session
        snapshot = replace(session.monitor.snapshot, updated=hosts.updated, backlog=0)
        what = counted(len(hosts.nodes), "node") if hosts.updated else "nodes"
        return [
            bars.header(
                session.cluster, snapshot, None, bool(hosts.error or session.trouble()), self.host.now(), width, what
            )
        ]

    def _draw_summary(self, width: int, height: int) -> list[Painted]:
        hosts = self.table.hosts
        snapshot = replace(
            self._session.monitor.snapshot, updated=hosts.updated, warnings=tuple(hosts.warnings), limitations=()
        )
        shown = self._free[: max(self.app.size.height // 6, 1)]
        more = [("", f"and {len(self._free) - len(shown)} more; filter by queue: to see one")] * (
            len(shown) < len(self._free)
        )
        rows = labelled([*((group, str(free)) for group, free in shown), *more], width, wrapped=False)
        return bars.banner(snapshot, hosts.error or self._session.trouble(), self.host.now(), width) + plain(rows)

    def _draw_legend(self, width: int, height: int) -> list[Painted]:
        if self._filter_error:
            return plain([cut([span(f" {self._filter_error}", "bad")], width)])
        matching = [span(f" {len(self.table.nodes)} match {self._filter} ·", "accent")] * bool(self._filter)
        scale = span(f"{long_duration(self.table.scale.cell)} a cell", "muted")
        return plain([cut([*matching, (" ", ""), *LEGEND, scale], width)])

    async def take(self, event: events.Key | events.Paste) -> None:
        key = key_name(event)
        if not self._prompt.display or key in ("up", "down", "pageup", "pagedown"):
            await super().take(event)
        elif key == "escape" or (key == "enter" and not self._filter_error):
            self._prompt.close(self._footer)
            self._set_filter("" if key == "escape" else self._prompt.field.value)
        else:
            await self._prompt.field.edit(event)
            self._set_filter(self._prompt.field.value)

    def _set_filter(self, text: str) -> None:
        try:
            parse_filter(text, VOCABULARY)
            self._filter, self._filter_error = text.strip(), ""
        except InputError as error:
            self._filter_error = str(error)
        self.update()

    def do_filter(self) -> None:
        self._prompt.open(self._footer, self._filter)

    async def do_sort(self) -> None:
        def sort_by(key: str) -> None:
            self._sort = Sort(key, self._sort == Sort(key))
            self.update()

        choices = [
            Choice(label, partial(sort_by, name), key, "again to reverse" * (name == self._sort.key))
            for key, name, label in _SORTS
        ]
        await self.app.push_screen(Chooser("Sort by", choices))

    def do_refresh(self) -> None:
        self._session.monitor.refresh()

    def do_next_pane(self) -> None:
        self.table.is_active, self._detail.is_active = self._detail.is_active, self.table.is_active
        self.set_class(self._detail.is_active, "on-detail")
        self._show_selection()

    do_last_pane = do_next_pane

    def do_zoom_in(self) -> None:
        self.table.scale = self.table.scale.zoomed(-1)
        self.redraw()

    def do_zoom_out(self) -> None:
        self.table.scale = self.table.scale.zoomed(1)
        self.redraw()

    def do_right(self) -> None:
        self.table.scale = self.table.scale.panned(1)
        self.redraw()

    def do_left(self) -> None:
        self.table.scale = self.table.scale.panned(-1)
        self.redraw()

    def do_host_jobs(self) -> None:
        if (node := self.table.node) is not None:
            self.leave()
            self._show_jobs(node)

    def do_jobs(self) -> None:
        self.leave()

    def do_back(self) -> None:
        self._set_filter("") if self._filter else self.leave()

    def do_close(self) -> None:
        self.host.do_quit()


def _host_lines(node: Node, bookings: Sequence[Booking], now: datetime, width: int) -> list[Line]:
    amounts = [
        node.total_cores and f"{node.used_cores or 0} of {counted(node.total_cores, 'core')} in use",
        node.total_gpus
        and f"{'' if node.used_gpus is None else f'{node.used_gpus} of '}{counted(node.total_gpus, 'GPU')}",
        node.total_memory and f"{byte_size(node.total_memory, binary=True)} of memory",
    ]
    head = node.state.value.capitalize() + (f" ({node.reason})" if node.reason else "")
    rows = [
        *(_booking_row(booking, now) for booking in bookings[:_MOST_BOOKINGS]),
        *([("Jobs", listed(node.jobs, 20))] if node.jobs and not bookings else []),
        *([("In", ", ".join(node.groups))] if node.groups else []),
        *node.facts,
    ]
    sentence = ": ".join(filter(None, (head, ", ".join(amount for amount in amounts if amount))))
    return paragraph(f"{sentence}.", width, NODE_LOOKS[node.state][1]) + labelled(rows, width)


def _booking_row(booking: Booking, now: datetime) -> tuple[str, str]:
    label = "Running" if booking.is_running else "Reserved" if booking.is_reservation else "Planned"
    who = " ".join(filter(None, (booking.id, booking.name, booking.user and f"({booking.user})")))
    start = "" if booking.is_running else f" from {short_time(booking.start, now)}"
    return label, who + start + (f" until {short_time(booking.end, now)}" if booking.end else "")
