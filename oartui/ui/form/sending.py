"""The form's two steps: making the plans and showing them, then sending them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from oartui.cluster import Cluster
from oartui.model.errors import OartuiError, RefusedError
from oartui.model.spec import JobSpec, Plan, Receipt
from oartui.model.wording import counted
from oartui.submission.scripts import with_typed_line
from oartui.ui.spans import Line, paragraph

_MOST_SCRIPT_LINES = 300


@dataclass(frozen=True, slots=True)
class Review:
    plans: Sequence[Plan]
    notes: Sequence[str]
    is_sweep: bool = False
    is_interactive: bool = False

    def lines(self, width: int) -> list[Line]:
        plan = self.plans[0]
        lines = paragraph(f"{counted(len(self.plans), 'job')}. The first:", width, "strong") if self.is_sweep else []
        lines += paragraph(plan.command_line, width)
        lines += [line for note in self.notes for line in paragraph(note, width, "warn")]
        texts = [plan.stdin, *(text for _, text in plan.files), plan.script and not plan.stdin and plan.script.text]
        for text in dict.fromkeys(text for text in texts if isinstance(text, str) and text):
            shown = "\n".join(line[:2000] for line in text.rstrip().split("\n")[:_MOST_SCRIPT_LINES])
            lines += [[], *paragraph(shown, width, "muted", margin=3)]
        return lines


def review(cluster: Cluster, spec: JobSpec, line: str, table: str, interactive: bool) -> Review:
    spec = with_typed_line(spec, line, cluster.transport)
    if table and not interactive:
        from oartui.submission.sweeps import prepare_sweep

        sweep = prepare_sweep(spec, table, cluster.prepare)
        return Review(sweep.plans, sweep.notes, is_sweep=True)
    plan = cluster.prepare(spec, interactive)
    return Review([plan], plan.notes, is_interactive=interactive)


def send(cluster: Cluster, reviewed: Review, goes_on: Callable[[str], bool]) -> tuple[Receipt, OartuiError | None]:
    """What went in, and for a sweep that did not go in whole, an account of every row."""
    if not reviewed.is_sweep:
        receipt = cluster.send(reviewed.plans[0])
        return Receipt(receipt.ids, tuple(note for note in receipt.notes if note not in reviewed.notes)), None
    from oartui.submission.sweeps import Account, Sweep, send_sweep

    account = Account(len(reviewed.plans))
    send_sweep(Sweep(reviewed.plans, ()), cluster.send, account, lambda row: goes_on(account.summary()))
    report = "\n".join([account.summary(), *(account.line(row) for row in [*account.failed, *account.sent])])
    return Receipt(tuple(account.ids)), None if len(account.sent) == account.total else RefusedError(report)
