"""Finding text in the logs of many jobs. A hit opens its log there."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import ClassVar

from more_itertools import map_reduce
from textual.app import ComposeResult

from oartui.logs.grep import Batch, Hit, logs_of
from oartui.logs.search import needle_for
from oartui.model.errors import InputError, OartuiError
from oartui.model.job import Job, id_order
from oartui.model.limits import LONGEST_FILTER
from oartui.model.needle import Needle
from oartui.model.wording import counted
from oartui.monitor.lanes import Lane
from oartui.query.rows import Array
from oartui.ui.kit.canvas import Drawing, plain
from oartui.ui.kit.commands import HITS
from oartui.ui.kit.cursor import CursorTable
from oartui.ui.kit.dialogs import Prompt
from oartui.ui.kit.job_list import Selection
from oartui.ui.kit.keymap import bindings_for
from oartui.ui.kit.screen import KeyedScreen
from oartui.ui.kit.spans import Painted, Span, cut, fit, paragraph, rule, span

MOST_HITS_IN_A_LOG = 100
MOST_HITS = 10_000


def find_in_logs(selection: Selection) -> None:
    context = selection.context
    is_chosen = selection.marks or isinstance(selection.row, Array)
    jobs = sorted(selection.chosen() if is_chosen else selection.shown, key=lambda job: id_order(job.id))
    if not logs_of(jobs):
        context.tell("There is no log to search.", "warning")
        return
    prompt = Prompt(f"Find in the logs of {counted(len(jobs), 'job')}", "", _needle, verb="Find")
    context.show(prompt, lambda needle: context.show(HitsScreen(selection, jobs, needle)))


def _needle(text: str) -> Needle:
    if not text.strip() or len(text) > LONGEST_FILTER:
        raise InputError(f"Type the text to find, in {LONGEST_FILTER:,} characters at most.")
    return needle_for(text, is_regex=False)


class HitTable(CursorTable):
    def __init__(self, needle: Needle) -> None:
        super().__init__("table")
        self.hits: list[Hit] = []
        self.empty_text = "Searching…"
        self.title: list[Span] = []
        self.note = ""
        self._pattern = needle.pattern()

    @property
    def row_count(self) -> int:
        return len(self.hits)

    def draw(self, width: int, height: int) -> list[Painted]:
        self._keep_cursor_in_view()
        lines = plain([rule(self.title, width, self.note, active=True)])
        if not self.hits:
            return lines + plain([[], *paragraph(self.empty_text, width, "muted", margin=2)])
        shown = self.hits[self._top : self._top + self.page]
        id_width = max(len(hit.job.id) for hit in shown) + 6
        for position, hit in enumerate(shown, self._top):
            head = fit([span(f" {hit.job.id}", "accent"), (" err" if hit.is_stderr else "", "muted")], id_width)
            line = cut([*head, *self._around_the_match(hit.line.strip(), width - id_width)], width)
            lines.append(([(text, "") for text, _ in line], "cursor") if position == self.cursor else (line, ""))
        return lines

    def _around_the_match(self, text: str, width: int) -> list[Span]:
        found = self._pattern.search(text)
        if found is None:
            return [span(text)]
        before = text[: found.start()] if found.end() < width else f"…{text[: found.start()][-width // 3 :]}"
        return [span(before), span(found[0], "match"), span(text[found.end() :])]


class HitsScreen(KeyedScreen):
    KIND = HITS
    BINDINGS: ClassVar = [*bindings_for(HITS)]
    HINTS = ("log", "help", "close")

    def __init__(self, origin: Selection, jobs: Sequence[Job], needle: Needle) -> None:
        super().__init__(origin.context)
        self.table = HitTable(needle)
        self.table.title = [span(f"'{needle.text}' in the logs of {counted(len(jobs), 'job')}", "strong")]
        self._origin = origin
        self._needle = needle
        self._left = len(logs_of(jobs))
        self._unsearched = 0
        self._cut_short = 0
        self._overwritten = 0
        session = self.context.session
        self._batches: Iterator[Batch] = chain.from_iterable(
            session.cluster_of(group[0]).files.grep(group, needle, MOST_HITS_IN_A_LOG)
            for group in map_reduce(jobs, lambda job: job.cluster).values()
        )

    def compose(self) -> ComposeResult:
        yield from (self.table, Drawing(self.draw_footer, "footer"))

    def on_mount(self) -> None:
        self._search_on()

    @property
    def scrolled(self) -> HitTable:
        return self.table

    def moved(self) -> None:
        self.table.redraw()

    def subject(self) -> Selection:
        if not self.table.hits:
            return replace(self._origin, job=None)
        hit = self.table.hits[self.table.cursor]
        self.context.stream_choice = (hit.job.key, hit.is_stderr)
        return replace(self._origin, job=hit.job, place=(self._needle, hit.offset))

    async def on_cursor_table_clicked(self, event: HitTable.Clicked) -> None:
        self.moved()
        if event.is_double:
            await self.action_command("log")

    def _search_on(self) -> None:
        self.context.run(Lane.DISK, partial(next, self._batches, None), self._take, self._fail, subject="grep")

    def _take(self, batch: Batch | None) -> None:
        if batch:
            self.table.hits += batch.hits
            self._left -= batch.searched
            self._unsearched += batch.unsearched
            self._cut_short += batch.cut_short
            self._overwritten += len(batch.problems)
        goes_on = batch is not None and self._left > 0 and len(self.table.hits) < MOST_HITS
        self._show(goes_on)
        if goes_on and self.is_attached:
            self._search_on()

    def _fail(self, error: OartuiError) -> None:
        self.context.tell(str(error), "error")
        self._show(goes_on=False)

    def _show(self, goes_on: bool) -> None:
        hits = self.table.hits
        unsearched = self._unsearched + (0 if goes_on else self._left)
        notes = {
            f"{counted(len(hits), 'line')} in {counted(len({hit.job.key for hit in hits}), 'job')}": bool(hits),
            f"the first {MOST_HITS_IN_A_LOG} of each log": self._cut_short > 0,
            f"{self._left} logs to go": goes_on,
            f"{counted(unsearched, 'log')} not searched": unsearched > 0,
            f"{counted(self._overwritten, 'log')} written over later": self._overwritten > 0,
        }
        self.table.note = " · ".join(note for note, applies in notes.items() if applies)
        self.table.empty_text = "Searching…" if goes_on else "No log has it."
        self.table.redraw()
