"""Changing jobs from the table: what to ask first, and how to report."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from oartui.cluster.cluster import Cluster
from oartui.diagnosis.waiting import released_by
from oartui.model.action import Action, ActionResult
from oartui.model.errors import OartuiError
from oartui.model.job import Job, count_states, count_tasks, id_order
from oartui.model.wording import counted, listed, state_counts
from oartui.ui.screens.dialogs import Confirm
from oartui.ui.screens.text import TextScreen
from oartui.ui.session import Session
from oartui.ui.texts import result_lines

if TYPE_CHECKING:
    from oartui.ui.app import MonitorApp


@dataclass(frozen=True, slots=True)
class Deed:
    """An action, or a signal."""

    verb: str
    action: Action | None
    signal: int = 0

    @staticmethod
    def of(action: Action) -> "Deed":
        return Deed(action.value, action)

    def obstacle(self, job: Job) -> str | None:
        return (self.action or Action.CHECKPOINT).obstacle(job)  # like a checkpoint, a signal needs a running job

    def send(self, cluster: Cluster, ids: list[str]) -> list[ActionResult]:
        return cluster.act(self.action, ids) if self.action else cluster.signal(ids, self.signal)


async def act_on(
    host: "MonitorApp",
    session: Session,
    deed: Deed,
    chosen: Sequence[Job],
    hidden: Collection[str],
    accepted: Callable[[list[str]], None],
) -> None:
    """`hidden` are the marked jobs that the filter does not show."""
    targets = sorted((job for job in chosen if deed.obstacle(job) is None), key=lambda job: id_order(job.id))
    if not targets:
        subject = f"Job {chosen[0].id}" if len(chosen) == 1 else f"Nothing to do: job {chosen[0].id}, for one,"
        host.tell(f"{subject} {deed.obstacle(chosen[0])}.", "warning")
        return
    ids = [job.id for job in targets]

    def send() -> None:
        host.tell(f"Asking to {deed.verb} {named(targets)}…", seconds=600)  # the answer replaces it
        host.change(lambda: deed.send(session.cluster, ids), report, lambda error: _failed(host, deed, error))

    def report(results: list[ActionResult]) -> None:
        done = [result.id for result in results if result.ok]
        if deed.action:
            session.monitor.note_request(deed.action, done)
        accepted(done)
        _report(host, deed, results)

    if deed.action in (Action.HOLD, Action.RESUME) and count_tasks(chosen) == 1 and not hidden:
        send()
        return
    snapshot = session.monitor.snapshot
    remarks = _remarks(deed, targets, chosen, hidden, snapshot.jobs, session.cluster.user)
    if snapshot.error:
        remarks.append(("The rows are stale, so these states may be out of date.", "warn"))
    verb = deed.verb[0].upper() + deed.verb[1:]
    await host.push_screen(Confirm(f"{verb} {named(targets)}?", remarks, verb.split()[0], send))


def named(jobs: Sequence[Job]) -> str:
    if (count := count_tasks(jobs)) > 1:
        return counted(count, "job")
    return f"job {jobs[0].id}" + (f" ({jobs[0].name})" if jobs[0].name else "")


def _remarks(
    deed: Deed,
    targets: Sequence[Job],
    chosen: Sequence[Job],
    hidden: Collection[str],
    jobs: Mapping[str, Job],
    user: str,
) -> list[tuple[str, str]]:
    ids = [job.id for job in targets]
    counts = (
        f"{state_counts(count_states(targets))}: {listed(ids, 6)}." if len(ids) > 1 else f"It is {targets[0].state}."
    )
    remarks = [(counts, "")]
    if others := Counter(job.user or "an owner not known yet" for job in targets if job.user != user):
        remarks.append((f"Not yours: {listed(f'{count} of {owner}' for owner, count in others.items())}.", "warn"))
    if unseen := [job_id for job_id in ids if job_id in hidden]:
        remarks.append((f"Marked, but hidden by the filter: {listed(unseen)}.", "warn"))
    if deed.action is Action.DELETE and (released := released_by(ids, jobs)):
        remarks.append((f"This releases jobs that wait for it: {listed(job.id for job in released)}.", "warn"))
    if skipped := [job for job in chosen if deed.obstacle(job) is not None]:
        remarks.append((f"Left as they are: {state_counts(count_states(skipped))}.", "muted"))
    return remarks


def _failed(host: "MonitorApp", deed: Deed, error: OartuiError) -> None:
    host.tell(f"Could not {deed.verb.removesuffix(' to')}: {error}", "error", seconds=120)


def _report(host: "MonitorApp", deed: Deed, results: list[ActionResult]) -> None:
    refused = [result for result in results if not result.ok]
    if not refused:
        subject = f"Job {results[0].id}" if len(results) == 1 else counted(len(results), "job")
        host.tell(f"{subject}: {results[0].message}.")
        return
    title = f"Could not {deed.verb} {len(refused)} of {counted(len(results), 'job')}"
    if len(results) == 1:
        host.tell(f"Could not {deed.verb} job {refused[0].id}: {refused[0].message.rstrip('.')}.", "error")
    else:
        host.clear_notifications()
        host.show_when_free(TextScreen(title, lambda width: result_lines(results, width)))
