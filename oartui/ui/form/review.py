"""The form's two steps: making the plans and showing them, then sending them."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from oartui.cluster.cluster import Cluster
from oartui.cluster.drafting import with_line
from oartui.model.errors import OartuiError, RefusedError
from oartui.model.spec import JobSpec, Plan, Receipt
from oartui.model.tasks import ranges_text
from oartui.model.wording import counted
from oartui.submission.sweeps import Account, Sweep, prepare_sweep, send_sweep
from oartui.ui.kit.spans import Line, paragraph

_MOST_SCRIPT_LINES = 300


@dataclass(frozen=True, slots=True)
class Review:
    plans: Sequence[Plan]
    notes: Sequence[str]
    is_sweep: bool = False
    is_interactive: bool = False
    skipped: frozenset[int] = frozenset()

    def lines(self, width: int) -> list[Line]:
        plan = self.plans[0]
        lines: list[Line] = []
        if self.is_sweep:
            lines += paragraph(f"{counted(len(self.plans) - len(self.skipped), 'job')}. The first:", width, "strong")
        lines += paragraph(plan.command_line, width)
        lines += [line for note in self.notes for line in paragraph(note, width, "warn")]
        texts = [plan.stdin, *(text for _, text in plan.files), plan.script and not plan.stdin and plan.script.text]
        for text in dict.fromkeys(text for text in texts if isinstance(text, str) and text):
            shown = "\n".join(line[:2000] for line in text.rstrip().split("\n")[:_MOST_SCRIPT_LINES])
            lines += [[], *paragraph(shown, width, "muted", margin=3)]
        return lines


def review(
    cluster: Cluster, spec: JobSpec, line: str, table: str, interactive: bool, rows_sent: Counter[str]
) -> Review:
    spec = with_line(cluster, spec, line)
    if interactive or not table:
        plan = cluster.prepare(spec, interactive)
        return Review([plan], plan.notes, is_interactive=interactive)
    sweep = prepare_sweep(spec, table, cluster.prepare)
    already_sent = rows_sent.copy()
    skipped = []
    for row, plan in enumerate(sweep.plans, 1):
        key = _row_key(plan)
        if already_sent[key] > 0:
            already_sent[key] -= 1
            skipped.append(row)
    notes = [f"Rows {ranges_text(skipped)} were sent before, and are left out."] if skipped else []
    return Review(sweep.plans, [*notes, *sweep.notes], is_sweep=True, skipped=frozenset(skipped))


def send(
    cluster: Cluster, reviewed: Review, goes_on: Callable[[str], bool], rows_sent: Counter[str]
) -> tuple[Receipt, OartuiError | None]:
    """What went in, and for a sweep that did not go in whole, an account of every row."""
    if not reviewed.is_sweep:
        receipt = cluster.send(reviewed.plans[0])
        return Receipt(receipt.ids, tuple(note for note in receipt.notes if note not in reviewed.notes)), None
    account = Account(len(reviewed.plans), reviewed.skipped)
    send_sweep(Sweep(reviewed.plans, ()), cluster.send, account, lambda row: goes_on(account.summary()))
    report = "\n".join([account.summary(), *(account.line(row) for row in [*account.failed, *account.sent])])
    is_whole = len(account.sent) + len(reviewed.skipped) == account.total
    rows_sent.update(_row_key(reviewed.plans[row - 1]) for row in (*account.sent, *account.unclear))
    if is_whole:
        rows_sent.clear()
    return Receipt(tuple(account.ids)), None if is_whole else RefusedError(report)


def _row_key(plan: Plan) -> str:
    """The same after the user has mended the walltime, say, that some rows were refused for."""
    return repr((plan.spec.template, sorted(plan.spec.variables.items()))) if plan.spec else plan.command_line
