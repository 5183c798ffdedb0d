"""The form's two steps: making the plans and showing them, then sending them."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from oartui.cluster.cluster import Cluster
from oartui.cluster.dependants import Behind
from oartui.cluster.drafting import with_line
from oartui.model.errors import InputError, OartuiError, RefusedError
from oartui.model.job import Job
from oartui.model.spec import JobSpec, Plan, Receipt
from oartui.model.tasks import ranges_text
from oartui.model.wording import counted
from oartui.rerun.changes import describe_changes
from oartui.submission.draft import Draft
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
    keys: Sequence[str] = ()
    """For each of several plans, what tells it from the others at a second try."""
    changes: Sequence[str] = ()
    """How it differs from the jobs that it runs again."""
    old: Sequence[Sequence[Job]] = ()
    """Those jobs, for each plan."""
    behind: Behind = field(default_factory=Behind)

    def lines(self, width: int) -> list[Line]:
        plan = self.plans[0]
        lines = [line for text in self.changes for line in paragraph(text, width, "accent")]
        lines += [line for note in self.notes for line in paragraph(note, width, "warn")]
        if self.is_sweep:
            lines += paragraph(f"{counted(len(self.plans) - len(self.skipped), 'job')}. The first:", width, "strong")
        lines += paragraph(plan.command_line, width)
        texts = [plan.stdin, *(text for _, text in plan.files), plan.script and not plan.stdin and plan.script.text]
        for text in dict.fromkeys(text for text in texts if isinstance(text, str) and text):
            shown = "\n".join(line[:2000] for line in text.rstrip().split("\n")[:_MOST_SCRIPT_LINES])
            lines += [[], *paragraph(shown, width, "muted", margin=3)]
        return lines


def review(cluster: Cluster, draft: Draft) -> Review:
    """`draft` is a copy, which nobody edits meanwhile."""
    chosen = draft.chosen()
    typed = draft.spec()
    if not draft.reruns or draft.edited() & {"command", "template"}:
        typed = with_line(cluster, typed, chosen.get("command", ""))
    is_bare = typed.at and not (draft.reruns or typed.command or typed.script or typed.template)
    typed = replace(typed, reserve=bool(is_bare) and "interactive" not in chosen)
    sent = [draft.edited_rerun(rerun, typed) for rerun in draft.reruns]
    specs = [rerun.spec for rerun in sent] or [typed]
    table = chosen.get("sweep", "").strip()
    is_interactive = "interactive" in chosen
    if len(specs) > 1 and (table or is_interactive):
        raise InputError("Several jobs cannot be run again as a sweep, or interactively.", "sweep")
    if table and not is_interactive:
        sweep = prepare_sweep(specs[0], table, cluster.prepare)
        made = _of_several(sweep.plans, sweep.notes, [_row_key(plan) for plan in sweep.plans], draft.rows_sent)
    elif len(specs) > 1:
        plans = [_prepared(cluster, spec, rerun.label) for spec, rerun in zip(specs, draft.reruns, strict=True)]
        notes = list(dict.fromkeys(note for plan in plans for note in plan.notes))[:10]
        made = _of_several(plans, notes, [rerun.label for rerun in draft.reruns], draft.rows_sent)
    else:
        plan = cluster.prepare(specs[0], is_interactive)
        made = Review([plan], plan.notes, is_interactive=is_interactive)
    if not draft.reruns:
        return made
    changes = describe_changes(draft.reruns[0], sent[0], draft.option_fields) or ["You have changed nothing."]
    old = [rerun.jobs for rerun in draft.reruns]
    is_in_their_stead = not table and not is_interactive
    behind = cluster.changing.behind_failures([job for jobs in old for job in jobs]) if is_in_their_stead else Behind()
    notes = [*replace(draft, reruns=sent).rerun_notes(), *behind.lost, *made.notes]
    return replace(made, changes=[*changes, *behind.sentences()], notes=notes, old=old, behind=behind)


def _prepared(cluster: Cluster, spec: JobSpec, label: str) -> Plan:
    try:
        return cluster.prepare(spec)
    except InputError as error:
        raise InputError(f"For {label}: {error}", error.field) from None


def _of_several(plans: Sequence[Plan], notes: Sequence[str], keys: Sequence[str], rows_sent: Counter[str]) -> Review:
    already_sent = rows_sent.copy()
    skipped = []
    for row, key in enumerate(keys, 1):
        if already_sent[key] > 0:
            already_sent[key] -= 1
            skipped.append(row)
    if skipped:
        notes = [f"Rows {ranges_text(skipped)} were sent before, and are left out.", *notes]
    return Review(plans, notes, is_sweep=True, skipped=frozenset(skipped), keys=keys)


def send(
    cluster: Cluster, reviewed: Review, goes_on: Callable[[str], bool], rows_sent: Counter[str]
) -> tuple[Receipt, OartuiError | None]:
    """What went in, and for a sweep that did not go in whole, an account of every row."""
    if not reviewed.is_sweep:
        receipt = cluster.send(reviewed.plans[0])
        notes = [note for note in receipt.notes if note not in reviewed.notes]
        return Receipt(receipt.ids, (*notes, *_mended(cluster, reviewed, {1: receipt}))), None
    account = Account(len(reviewed.plans), reviewed.skipped)
    old_of = {id(plan): jobs for plan, jobs in zip(reviewed.plans, reviewed.old, strict=False)}

    def send_in_order(plan: Plan) -> Receipt:
        if len(reviewed.old) < 2:
            return cluster.send(plan)
        sent = [(reviewed.old[row - 1], each.ids) for row, each in account.sent.items()]
        return cluster.send(cluster.changing.in_order(old_of[id(plan)], plan, sent))

    send_sweep(Sweep(reviewed.plans, ()), send_in_order, account, lambda row: goes_on(account.summary()))
    report = "\n".join([account.summary(), *(account.line(row) for row in [*account.failed, *account.sent])])
    is_whole = len(account.sent) + len(reviewed.skipped) == account.total
    rows_sent.update(reviewed.keys[row - 1] for row in (*account.sent, *account.unclear))
    if is_whole:
        rows_sent.clear()
    notes = _mended(cluster, reviewed, account.sent) if len(account.sent) == account.total else []
    return Receipt(tuple(account.ids), tuple(notes)), None if is_whole else RefusedError(report)


def _mended(cluster: Cluster, reviewed: Review, receipts: Mapping[int, Receipt]) -> list[str]:
    """The new jobs are in, so a failure here is only a note."""
    if len(reviewed.old) != len(reviewed.plans):
        return []
    try:
        return cluster.changing.mend(
            reviewed.behind, [(reviewed.old[row - 1], each.ids) for row, each in receipts.items()]
        )
    except OartuiError as error:
        return [f"The steps behind it were not put back to work: {error}"]


def _row_key(plan: Plan) -> str:
    """The same after the user has mended the walltime, say, that some rows were refused for."""
    return repr((plan.spec.template, sorted(plan.spec.variables.items()))) if plan.spec else plan.command_line
