"""The form's two steps: making the plans and showing them, then sending them."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from oartui.cluster.cluster import Cluster
from oartui.cluster.drafting import with_line
from oartui.model.errors import InputError, OartuiError, RefusedError
from oartui.model.spec import JobSpec, Plan, Receipt
from oartui.model.tasks import ranges_text
from oartui.model.wording import counted, listed
from oartui.rerun.changes import describe_changes
from oartui.rerun.plan import RerunPlan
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
    rerun: RerunPlan | None = None
    """It is set if the new jobs take the place of old ones."""

    def lines(self, width: int) -> list[Line]:
        plan = self.plans[0]
        lines = [line for text in self.changes for line in paragraph(text, width, "accent")]
        lines += [line for note in self.notes for line in paragraph(note, width, "warn")]
        if self.is_sweep or len(self.plans) > 1:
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
    table = chosen.get("sweep", "").strip()
    is_interactive = "interactive" in chosen
    if draft.reruns and not table and not is_interactive:
        return _of_reruns(cluster, draft, typed)
    if len(draft.reruns) > 1:
        raise InputError("Several jobs cannot be run again as a sweep, or interactively.", "sweep")
    edited = [draft.edited_rerun(rerun, typed) for rerun in draft.reruns]
    spec = edited[0].spec if edited else typed
    if table and not is_interactive:
        sweep = prepare_sweep(spec, table, cluster.prepare)
        made = _of_several(sweep.plans, sweep.notes, [_row_key(plan) for plan in sweep.plans], draft.rows_sent)
    else:
        plan = cluster.prepare(spec, is_interactive)
        made = Review([plan], plan.notes, is_interactive=is_interactive)
    if not edited:
        return made
    changes = describe_changes(draft.reruns[0], edited[0], draft.option_fields)
    return replace(made, changes=changes, notes=[*edited[0].notes, *made.notes])


def _of_reruns(cluster: Cluster, draft: Draft, typed: JobSpec) -> Review:
    """At a second try, the jobs that went in at the first are left out."""
    sent = [rerun.label for rerun in draft.reruns if rerun.jobs[0].id in draft.jobs_sent]
    originals = [rerun for rerun in draft.reruns if rerun.jobs[0].id not in draft.jobs_sent]
    plan = cluster.reruns.plan_rerun(originals, [draft.edited_rerun(rerun, typed) for rerun in originals])
    previews = [step.preview for step in plan.steps if step.preview]
    notes = [f"Left out, as already sent: {listed(sent)}."] if sent else []
    notes += replace(draft, reruns=[step.rerun for step in plan.steps]).rerun_notes()
    notes += [*plan.losses, *list(dict.fromkeys(note for preview in previews for note in preview.notes))[:10]]
    changes = plan.steps[0].changes or ["You have changed nothing."]
    return Review(previews, notes, changes=[*changes, *plan.dependents.sentences()], rerun=plan)


def send_reruns(
    cluster: Cluster, plan: RerunPlan, jobs_sent: set[str], on_wait: Callable[[str], object]
) -> tuple[Receipt, OartuiError | None]:
    """Return what went in, and an error if one of the form's jobs did not."""
    outcome = cluster.reruns.apply(plan, on_wait=on_wait)
    jobs_sent.update(outcome.new_ids)
    if any(job.id not in jobs_sent for job in plan.jobs):
        return Receipt(tuple(outcome.ids), tuple(outcome.sentences)), outcome.error
    jobs_sent.clear()
    return Receipt(tuple(outcome.ids), (*map(str, outcome.errors), *outcome.sentences)), None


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
        return Receipt(receipt.ids, tuple(note for note in receipt.notes if note not in reviewed.notes)), None
    account = Account(len(reviewed.plans), reviewed.skipped)
    send_sweep(Sweep(reviewed.plans, ()), cluster.send, account, lambda row: goes_on(account.summary()))
    report = "\n".join([account.summary(), *(account.line(row) for row in [*account.failed, *account.sent])])
    is_whole = len(account.sent) + len(reviewed.skipped) == account.total
    rows_sent.update(reviewed.keys[row - 1] for row in (*account.sent, *account.unclear))
    if is_whole:
        rows_sent.clear()
    return Receipt(tuple(account.ids)), None if is_whole else RefusedError(report)


def _row_key(plan: Plan) -> str:
    """The same after the user has mended the walltime, say, that some rows were refused for."""
    return repr((plan.spec.template, sorted(plan.spec.variables.items()))) if plan.spec else plan.command_line
