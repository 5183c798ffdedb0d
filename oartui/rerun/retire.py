"""Leaving one job of each pair: the new one of a replacement that came about, or the old one of one that did not."""

from oartui.model.action import Action
from oartui.model.job import WAITING, State
from oartui.model.wording import listed
from oartui.rerun.outcome import could_not_follow
from oartui.rerun.rows import Status
from oartui.rerun.turn import Turn
from oartui.rerun.work import Work


def delete_replaced(work: Work) -> list[str]:
    """Return the jobs to release. No old job goes before its replacement is seen to exist."""
    turn = work.turn
    submissions = [each for each in turn.submissions.values() if each.replaces_waiting]
    for each in submissions:
        if each.status is Status.ABANDONED:
            work.leave_held(each.old_ids, str(each.problem))
        elif each.status is Status.UNCLEAR:
            work.leave_held(each.old_ids, could_not_follow(f"Job {listed(each.old_ids)}", str(each.problem)))
    pairs = {
        old.id: each.new_ids_of(place)
        for each in submissions
        for place, old in enumerate(each.old)
        if old and each.status is Status.SENT
    }
    jobs = work.fresh([*pairs, *(new for ids in pairs.values() for new in ids)])
    to_delete = []
    for old_id, new_ids in pairs.items():
        old, new = jobs.get(old_id), jobs.get(new_ids[0])
        if old and old.state in WAITING and (new is None or (new.finished and not new.started)):
            work.leave_held([old_id], f"Job {old_id} is left held: its replacement, {new_ids[0]}, is gone.")
            _unlink(turn, old_id)
        elif old and old.state is State.HELD:
            to_delete.append(old)
        elif old and (old.started or not old.finished):
            work.leave_held(
                new_ids, f"Job {old_id} is {old.state}, so its replacement is left held: delete {listed(new_ids)}."
            )
    # The last go first: deleting a job frees or removes those that wait for it.
    for old_id, why in work.order(Action.DELETE, reversed(to_delete)).failures.items():
        advice = f"Both are held: delete {old_id}, then resume {listed(pairs[old_id])}."
        work.leave_held([old_id, *pairs[old_id]], f"Could not delete job {old_id}: {why}. {advice}")
    if to_delete:
        for job in work.fresh(work.left_held).values():
            if job.finished and not job.started:
                work.remarks.append(f"{job.label} has since gone with the job that it waited for: resubmit it.")
    return [job_id for held in turn.operation.held for job_id in pairs.get(held, [held])]


def _unlink(turn: Turn, old_id: str) -> None:
    for key, each in turn.submissions.items():
        if old_id in each.old_ids:
            turn.unsaved = {**turn.unsaved, key: each.taken_back([old_id])}


def undo(work: Work) -> list[str]:
    """Delete the new jobs of a replacement. Return the jobs to release."""
    turn = work.turn
    sent = {key: each for key, each in turn.submissions.items() if each.status is Status.SENT}
    new = work.fresh(new_id for each in reversed(sent.values()) for new_id in each.new_ids)
    effect = work.order(Action.DELETE, (job for job in new.values() if job.state in WAITING))
    alive = {job.id for job in {**new, **effect.jobs}.values() if job.started or job.id in effect.failures}
    for key, each in sent.items():
        if remaining := [new_id for new_id in each.new_ids if new_id in alive]:
            advice = f"Delete {listed(remaining)}, then resume {listed(each.old_ids)}."
            work.leave_held([*each.old_ids, *remaining], f"Its replacement could not be taken back. {advice}")
        else:
            turn.unsaved = {**turn.unsaved, key: each.taken_back(each.old_ids)}
    work.outcome.forget_sent()
    work.remarks.clear()
    if not alive and work.outcome.errors:
        work.outcome.errors[-1].args = (f"{work.outcome.errors[-1]} Nothing was replaced.",)
    return list(turn.operation.held)
