"""Enter shows exactly what would be sent, and Enter again sends it."""

from collections.abc import Callable, Sequence
from functools import partial

from textual import events
from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical, VerticalScroll
from textual.timer import Timer
from textual.widgets import Label

from oartui.model.errors import InputError, OartuiError
from oartui.model.spec import Receipt
from oartui.model.wording import counted
from oartui.ui.bars import footer
from oartui.ui.form import assistance, sending
from oartui.ui.form.draft import VARIABLE, YES, Draft, Entry, rows_for, totals
from oartui.ui.screens.base import KeyedScreen, key_name
from oartui.ui.session import Session
from oartui.ui.spans import Line, Painted, cut, paragraph, rule, span
from oartui.ui.widgets.canvas import Drawing, plain
from oartui.ui.widgets.field import Field
from oartui.ui.widgets.pages import Pages

_FIELD_FOR = {"script": "command", "args": "command"}
_PAUSE_SECONDS = 0.2


class FormScreen(KeyedScreen):
    def __init__(self, session: Session, draft: Draft, submitted: Callable[[Receipt], None]) -> None:
        super().__init__()
        self._session, self._cluster, self._draft, self._submitted = session, session.cluster, draft, submitted
        self._rows = rows_for(session.cluster.backend)
        self._variable_rows: list[list[Entry]] = []
        self._fields: dict[str, Field] = {}
        self._variables = Vertical(id="variables")
        self._status = Pages("review")
        self._footer = Drawing(self.draw_footer, "footer")
        self._source = assistance.Source()
        self._known: dict[str, list[str]] = {}
        self._completions: list[str] = []
        self._cycle: tuple[list[str], int] | None = None
        self._review: sending.Review | None = None
        self._is_checking = False
        self._pause: Timer | None = None

    def compose(self) -> ComposeResult:
        title = f"{self._draft.title} on {self._cluster.transport.host} ({self._cluster.backend.title})"
        yield Drawing(lambda width, height: plain([rule([span(title, "strong")], width, active=True)]), "form-title")
        first, *others = map(self._row, self._rows)
        yield VerticalScroll(first, self._variables, *others, id="fields", can_focus=False)
        yield from (self._status, self._footer)

    def _row(self, entries: Sequence[Entry]) -> Horizontal:
        cells = []
        for entry in entries:
            field = self._fields[entry.name] = Field(
                self._draft.values.get(entry.name, ""), "no" if entry.is_switch else "·"
            )
            cells.append(Horizontal(Label(entry.label, markup=False), field, classes=f"thirds-{entry.share}"))
        return Horizontal(*cells, classes="form-row")

    def on_mount(self) -> None:
        self._focus("command")
        jobs = self._session.monitor.snapshot.jobs.values()
        self.host.ask(partial(assistance.known_values, self._cluster, jobs), self._take_known)
        self._look()

    def _take_known(self, known: dict[str, list[str]]) -> None:
        self._known = known
        self.update()

    @property
    def scrolled(self) -> Pages:
        return self._status

    @property
    def _all_rows(self) -> list[list[Entry]]:
        return [self._rows[0], *self._variable_rows, *self._rows[1:]]

    @property
    def _entry(self) -> Entry:
        entries = [entry for row in self._all_rows for entry in row]
        return next((entry for entry in entries if self._fields[entry.name] is self.focused), entries[0])

    def _focus(self, name: str) -> None:
        field, self._completions, self._cycle = self._fields[name], [], None
        self.set_focus(field)
        if field.text and field.text == self._draft.given.get(name):
            field.select_all()  # typing replaces the script's value

    async def take(self, event: events.Key | events.Paste) -> None:
        key, draft = key_name(event), self._draft
        if key == "escape" and draft.is_sending and self._review and self._review.is_sweep:
            draft.stops = True
        elif key in ("escape", "pageup", "pagedown"):
            await super().take(event)
        elif draft.is_sending:
            return
        elif key in ("tab", "shift+tab"):
            entries = [entry for row in self._all_rows for entry in row]
            self._focus(entries[(entries.index(self._entry) + (1 if key == "tab" else -1)) % len(entries)].name)
        elif key in ("down", "up"):
            rows = self._all_rows
            row = next(number for number, entries in enumerate(rows) if self._entry in entries)
            self._focus(rows[(row + (1 if key == "down" else -1)) % len(rows)][0].name)
        elif key == "enter":
            if not self._is_checking:
                self._send(self._review) if self._review else self._check()
        else:
            await self._edit(self._entry, key, event)
        self.update()

    async def _edit(self, entry: Entry, key: str, event: events.Key | events.Paste) -> None:
        field, offers = self._fields[entry.name], self._offers()
        if entry.is_switch:
            is_on = not field.text if key == "space" else key.lower() == "y"
            field.set_text(YES * is_on)
        elif key in ("ctrl+n", "ctrl+p") and offers:
            step = 1 if key == "ctrl+n" else -1
            self._cycle = (offers, ((self._cycle[1] if self._cycle else min(-step, 0)) + step) % len(offers))
            field.set_text(offers[self._cycle[1]])
        elif key == "right" and field.cursor_at_end and field.selection.is_empty and offers and not self._cycle:
            field.set_text(offers[0])
        else:
            self._cycle = None
            await field.edit(event)
        if field.text != self._draft.values.get(entry.name, ""):
            self._draft.values[entry.name], self._draft.error, self._review = field.text, None, None
            if self._pause:
                self._pause.stop()
            self._pause = self.set_timer(_PAUSE_SECONDS, self._look)

    def _offers(self) -> list[str]:
        if self._cycle:
            return self._cycle[0]
        text = self._draft.chosen().get(self._entry.name, "")
        offers = dict.fromkeys([*self._completions, *self._known.get(self._entry.name, ())])
        return [offer for offer in offers if offer.startswith(text) and offer != text]

    def _look(self) -> None:
        values, name, cluster = dict(self._draft.values), self._entry.name, self._cluster
        chosen = self._draft.chosen()

        async def take(found: tuple[assistance.Source, list[str]]) -> None:
            if values == self._draft.values and self.is_attached:
                self._completions = found[1] if name == self._entry.name else []
                await self._take_source(found[0])

        self.host.ask(
            lambda: (assistance.read_source(cluster, chosen), assistance.completions(cluster, name, values)), take
        )

    async def _take_source(self, source: assistance.Source) -> None:
        draft, self._source = self._draft, source
        chosen, sent_before = draft.chosen(), (draft.chosen(), draft.typed_variables())
        for name, default in draft.defaults.items():
            if name in source.given and name not in draft.given and chosen.get(name) == default:
                del chosen[name]
            elif name in draft.given and name not in source.given:
                chosen.setdefault(name, default)
        draft.values = {**source.given, **chosen, **self._cleared(source)}
        draft.given, draft.variables = source.given, source.variables
        if sent_before != (draft.chosen(), draft.typed_variables()):
            self._review = None
        if [VARIABLE + name for name in source.variables] != [row[0].name for row in self._variable_rows]:
            await self._show_variables(source.variables)
        for name, field in self._fields.items():
            if field.text != draft.values.get(name, ""):
                field.set_text(draft.values.get(name, ""))
                if field is self.focused:
                    field.select_all()
        self.update()

    def _cleared(self, source: assistance.Source) -> dict[str, str]:
        """The field that is being retyped is not filled again under the user's fingers."""
        name = self._entry.name
        was_cleared = (
            name in self._draft.given and name in source.given and not self._draft.values.get(name, "").strip()
        )
        return {name: self._draft.values.get(name, "")} if was_cleared else {}

    async def _show_variables(self, names: Sequence[str]) -> None:
        focused = self._entry.name
        for [entry] in self._variable_rows:
            del self._fields[entry.name]
        self._variable_rows = [[Entry(VARIABLE + name, f" {name}", "A variable of the template.", 3)] for name in names]
        rows = [self._row(row) for row in self._variable_rows]
        await self._variables.remove_children()
        await self._variables.mount_all(rows)
        if self._fields.get(focused) is not self.focused:
            self._focus(focused if focused in self._fields else "template")

    def _check(self) -> None:
        draft = self._draft
        chosen, variables = draft.chosen(), draft.typed_variables()
        try:
            spec = draft.spec()
        except InputError as error:
            self._refused(error)
            return

        def checked(review: sending.Review) -> None:
            self._is_checking, self._review = (
                False,
                review if (chosen, variables) == (draft.chosen(), draft.typed_variables()) else None,
            )
            self.update()

        self._is_checking, draft.error = True, None
        line, table = chosen.get("command", ""), chosen.get("sweep", "").strip()
        self.host.ask(
            partial(sending.review, self._cluster, spec, line, table, "interactive" in chosen, draft.rows_sent),
            checked,
            self._refused,
        )

    def _send(self, review: sending.Review) -> None:
        host, draft = self.host, self._draft
        if review.is_interactive:
            self.leave()
            host.hand_over(self._cluster, review.plans[0].argv, review.plans[0].workdir, changes=True)
            return
        redraw = host.waker(self.update)

        def goes_on(summary: str) -> bool:
            host.unreported = summary
            redraw()
            return not draft.stops

        def sent(outcome: tuple[Receipt, OartuiError | None]) -> None:
            receipt, problem = outcome
            draft.is_sending, self._review, host.unreported = False, None, ""
            if problem:
                failed(problem)
            elif isinstance(host.screen, FormScreen) and host.screen._draft is draft:
                host.screen.leave()
            if receipt.ids:
                what = f"job {receipt.ids[0]}" if len(receipt.ids) == 1 else counted(len(receipt.ids), "job")
                host.tell("\n".join([f"Submitted {what}.", *receipt.notes[:4]]), seconds=8 if receipt.notes else None)
                self._submitted(receipt)

        def failed(error: OartuiError) -> None:
            draft.is_sending, draft.error, self._review = False, str(error), None
            if isinstance(host.screen, FormScreen) and host.screen._draft is draft:
                host.screen._refused(error)
            else:
                host.tell(f"{error} The form has kept what you typed.", "error")

        draft.is_sending, draft.stops, host.unreported = True, False, ""
        host.change(partial(sending.send, self._cluster, review, goes_on, draft.rows_sent), sent, failed)

    def _refused(self, error: OartuiError) -> None:
        self._is_checking, self._draft.error = False, str(error)
        at_fault = (error.field if isinstance(error, InputError) else None) or ""
        names = (VARIABLE + at_fault, _FIELD_FOR.get(at_fault, at_fault))
        if self.is_active and (name := next((name for name in names if name in self._fields), None)):
            self._focus(name)
        self.update()

    def update(self) -> None:
        draft = self._draft
        title = (
            "Sending…" if draft.is_sending else "Ready to send" if self._review else "Not done" if draft.error else ""
        )
        self._status.show(
            [span(title, "strong")] if title else [], self._status_lines, from_top=not self._review and not draft.error
        )
        self._footer.redraw()

    def _status_lines(self, width: int) -> list[Line]:
        draft = self._draft
        if draft.is_sending:
            return paragraph(self.host.unreported, width, "accent")
        if draft.error:
            return paragraph(draft.error, width, "bad")
        try:
            draft.spec()
            lines = (
                paragraph(asked + ".", width, "strong") if (asked := totals({**draft.given, **draft.chosen()})) else []
            )
        except InputError as error:
            lines = paragraph(str(error), width, "warn")
        if self._review:
            return lines + self._review.lines(width)
        swept = " The table's columns fill the variables that are left empty." * ("sweep" in draft.chosen())
        lines += paragraph((self._source.about + swept).strip(), width, "muted") if self._source.about or swept else []
        notes = [
            *draft.notes,
            *self._source.notes,
            "" if self._completions else str(self._source.problem or ""),
            "Checking…" * self._is_checking,
        ]
        return (
            self._help_lines(width)
            + lines
            + [line for note in notes if note for line in paragraph(note, width, "warn")]
        )

    def _help_lines(self, width: int) -> list[Line]:
        entry, given = self._entry, self._draft.given
        hint = entry.hint + f" {self._cluster.backend.options_example}" * (entry.name == "options")
        if entry.name in given:
            hint += f" Unless you change it, it is {given[entry.name]}."
        typed = self._draft.values.get(entry.name, "")
        shared = typed[: max(typed.rfind("/"), typed.rfind(" ")) + 1] if self._completions else ""
        offers = "  ".join(offer.removeprefix(shared) for offer in self._offers())
        return [*paragraph(hint, width, "muted"), cut([(" ctrl+n ", "key"), span(offers)], width - 1) if offers else []]

    def draw_footer(self, width: int, height: int) -> list[Painted]:
        if self._draft.is_sending and self._review and self._review.is_sweep:
            return [footer([("esc", "Stop after this row")], width)]
        more = ("pgdn", "More") if self._review else ("ctrl+n", "Suggestion")
        hints = [
            ("enter", "Submit" if self._review else "Review"),
            ("tab", "Next field"),
            more,
            ("esc", "Back, keeping it"),
        ]
        return [footer(hints, width)]
