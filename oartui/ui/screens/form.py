"""The form for a new job. Enter shows exactly what would be sent, and Enter again sends it."""

from collections.abc import Callable
from dataclasses import dataclass, field

from textual import events
from textual.app import ComposeResult
from textual.containers import Horizontal
from textual.widgets import Label

from oartui.model.errors import InputError, OartuiError
from oartui.model.spec import JobSpec, Plan, Receipt
from oartui.model.wording import counted, listed, long_duration
from oartui.schedulers.base import Capability
from oartui.submission.checks import check_count, check_walltime
from oartui.submission.scripts import with_typed_line
from oartui.ui.bars import footer
from oartui.ui.screens.base import KeyedScreen, key_name
from oartui.ui.session import Session
from oartui.ui.spans import Line, paragraph, rule, span
from oartui.ui.widgets.canvas import Drawing, Painted, plain
from oartui.ui.widgets.field import Field
from oartui.ui.widgets.pages import Pages

_FIELDS: tuple[tuple[str, str, str, Capability | None], ...] = (
    ("command", "Run", "a command, or a script with its arguments", None),
    ("name", "Name", "optional", None),
    ("queue", "Queue", "the site's default", Capability.QUEUES),
    ("project", "Project", "the site's default", Capability.PROJECTS),
    ("nodes", "Nodes", "1 if cores are given", Capability.SEVERAL_NODES),
    ("cores", "Cores", "per node", None),
    ("walltime", "Walltime", "2h, 90m, 1d12h or 2:30:00", None),
    ("workdir", "Folder", "the current folder", None),
)
_FIELD_FOR = {"script": "command", "args": "command", "stdout": "workdir"}


@dataclass(slots=True)
class Draft:
    """Outlives the screen, so that leaving the form loses nothing."""

    values: dict[str, str] = field(default_factory=dict)
    error: str | None = None
    is_sending: bool = False


class FormScreen(KeyedScreen):
    def __init__(self, session: Session, draft: Draft, submitted: Callable[[Receipt], None]) -> None:
        super().__init__()
        self._cluster, self._draft, self._submitted = session.cluster, draft, submitted
        capabilities = session.cluster.backend.capabilities
        self._rows = [row for row in _FIELDS if row[3] is None or row[3] in capabilities]
        self._fields = {name: Field(draft.values.get(name, ""), hint, name) for name, _, hint, _ in self._rows}
        self._status = Pages("review")
        self._footer = Drawing(self.draw_footer, "footer")
        self._plan: Plan | None = None
        self._is_checking = False

    def compose(self) -> ComposeResult:
        title = [span(f"New job on {self._cluster.transport.host} ({self._cluster.backend.title})", "strong")]
        yield Drawing(lambda width, height: plain([rule(title, width, active=True)]), "form-title")
        for name, label, _, _ in self._rows:
            with Horizontal(classes="form-row"):
                yield Label(label, markup=False)
                yield self._fields[name]
        yield self._status
        yield self._footer

    def on_mount(self) -> None:
        self.set_focus(self._fields["command"])
        self.update()

    @property
    def scrolled(self) -> Pages:
        return self._status

    async def take(self, event: events.Key | events.Paste) -> None:
        key = key_name(event)
        if key in ("escape", "pageup", "pagedown"):
            await super().take(event)
        elif self._draft.is_sending:
            return
        elif key in ("tab", "down", "shift+tab", "up"):
            fields = list(self._fields.values())
            current = fields.index(self.focused) if isinstance(self.focused, Field) else -1
            self.set_focus(fields[(current + (1 if key in ("tab", "down") else -1)) % len(fields)])
        elif key == "enter":
            self._send(self._plan) if self._plan else self._check()
        elif isinstance(self.focused, Field):
            await self.focused.edit(event)
            if (values := self._values()) != self._draft.values:
                self._draft.values, self._draft.error, self._plan = values, None, None
        self.update()

    def _values(self) -> dict[str, str]:
        return {name: entry.value for name, entry in self._fields.items() if entry.value}

    def _spec(self) -> JobSpec:
        """Without what is to run, which takes a look at the disk."""
        typed = {name: value.strip() for name, value in self._values().items() if value.strip()}
        return JobSpec(
            name=typed.get("name"),
            queue=typed.get("queue"),
            project=typed.get("project"),
            nodes=check_count(typed.get("nodes"), "nodes"),
            cores=check_count(typed.get("cores"), "cores"),
            walltime=check_walltime(typed.get("walltime")),
            workdir=typed.get("workdir"),
        )

    def _check(self) -> None:
        values, cluster = self._values(), self._cluster
        try:
            spec = self._spec()
        except InputError as error:
            self._refused(error)
            return

        def checked(plan: Plan) -> None:
            self._is_checking = False
            self._plan = plan if values == self._values() else None
            self.update()

        self._is_checking, self._draft.error = True, None
        line = values.get("command", "")
        self.host.ask(lambda: cluster.prepare(with_typed_line(spec, line, cluster.transport)), checked, self._refused)

    def _send(self, plan: Plan) -> None:
        host = self.host

        def sent(receipt: Receipt) -> None:
            self._draft.is_sending = False
            if isinstance(host.screen, FormScreen):
                host.screen.leave()
            what = f"job {receipt.ids[0]}" if len(receipt.ids) == 1 else counted(len(receipt.ids), "job")
            new_notes = [note for note in receipt.notes if note not in plan.notes]
            host.tell("\n".join([f"Submitted {what}.", listed(new_notes)]).strip(), seconds=8 if new_notes else None)
            self._submitted(receipt)

        def failed(error: OartuiError) -> None:
            self._draft.is_sending, self._draft.error = False, str(error)
            if isinstance(host.screen, FormScreen):
                host.screen._refused(error)
            else:
                host.tell(f"{error} {host.keymap.shown('new')} reopens the form.", "error")

        self._draft.is_sending, self._plan = True, None
        host.change(lambda: self._cluster.send(plan), sent, failed)

    def _refused(self, error: OartuiError) -> None:
        self._is_checking, self._draft.error = False, str(error)
        at_fault = error.field if isinstance(error, InputError) else None
        if self.is_active and (entry := self._fields.get(_FIELD_FOR.get(at_fault or "", at_fault or ""))):
            self.set_focus(entry)
        self.update()

    def update(self) -> None:
        title = "Ready to send" if self._plan else "Not submitted" if self._draft.error else ""
        self._status.show([span(title, "strong")] if title else [], self._status_lines)
        self._footer.redraw()

    def _status_lines(self, width: int) -> list[Line]:
        if self._draft.is_sending:
            return paragraph("Sending…", width, "accent")
        if self._draft.error:
            return paragraph(self._draft.error, width, "bad")
        if self._plan:
            notes = [line for note in self._plan.notes for line in paragraph(note, width, "warn")]
            return [*paragraph(self._totals(), width, "muted"), *paragraph(self._plan.command_line, width), *notes]
        return paragraph("Checking…" if self._is_checking else self._totals(), width, "muted")

    def _totals(self) -> str:
        try:
            spec = self._spec()
        except InputError as error:
            return str(error)
        nodes, walltime = spec.nodes or 1, check_walltime(spec.walltime)
        parts = [
            spec.cores and f"{nodes} × {spec.cores} = {counted(nodes * spec.cores, 'core')}",
            not spec.cores and spec.nodes and counted(spec.nodes, "node"),
            walltime and f"for up to {long_duration(walltime)}",
        ]
        asked = " ".join(part for part in parts if part)
        return f"{asked}. " * bool(asked) + "What is left empty is up to the script or the site."

    def draw_footer(self, width: int, height: int) -> list[Painted]:
        hints = [
            ("enter", "Submit" if self._plan else "Review"),
            ("tab", "Next field"),
            ("esc", "Back (keeps the form)"),
        ]
        return [footer(hints, width)]
