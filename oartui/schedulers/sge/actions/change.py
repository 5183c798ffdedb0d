"""Carrying out an action on the tasks that a look-up has just found."""

from collections.abc import Sequence
from datetime import datetime

from more_itertools import sliced

from oartui.model.action import Action, ActionResult
from oartui.schedulers.sge.actions.replies import Answer, answer_for, arguments, command_for, parse_answers, refusal
from oartui.schedulers.sge.ids import is_rest
from oartui.schedulers.sge.notes import DELETED, KILLED
from oartui.schedulers.sge.queries.lookup import Lookup, Sources
from oartui.schedulers.sge.values import QUERY_ENV
from oartui.transport.base import Transport

_ARGUMENTS_PER_CALL = 2000


def send(transport: Transport, command: Sequence[str], words: Sequence[str]) -> dict[tuple[str, int], Answer]:
    answers: dict[tuple[str, int], Answer] = {}
    for batch in sliced(words, _ARGUMENTS_PER_CALL):
        answers.update(parse_answers(transport.run([*command, *batch], env=QUERY_ENV, changes=True)))
    return answers


def act(
    action: Action, ids: Sequence[str], transport: Transport, sources: Sources, now: datetime
) -> list[ActionResult]:
    """Only tasks that are in the queue are named: `qdel 3.1` deletes job 3, and `qdel 11` all of an array."""
    lookup = Lookup(sources, now)
    lookup.ask_queue({job_id.partition(".")[0] for job_id in ids})
    refusals = _not_in_queue([job_id for job_id in ids if not lookup.parts(job_id)], lookup)
    targets: dict[str, list[int]] = {}
    orders: dict[tuple[str, ...], dict[str, list[int]]] = {}
    for job_id in ids:
        for job, tasks in lookup.parts(job_id):
            if obstacle := action.obstacle(job):
                refusals[job_id] = obstacle
            else:
                targets.setdefault(job_id, []).extend(tasks)
                orders.setdefault(command_for(action, job.state), {}).setdefault(job.id, []).extend(tasks)
    answers: dict[tuple[str, int], Answer] = {}
    for command, jobs in orders.items():
        answers |= send(transport, command, [word for number in jobs for word in arguments(number, jobs[number])])

    done: dict[str, dict[int, Answer]] = {}
    for job_id, chosen in targets.items():
        said = {task: answer_for(answers, job_id.partition(".")[0], task) for task in chosen}
        if accepted := {task: answer for task, answer in said.items() if answer and answer.ok}:
            done[job_id] = accepted
        else:
            refusals[job_id] = refusal(action, said[chosen[0]])
    _remember(action, done, lookup, sources, now)
    requested = f"{action.value} requested"
    return [ActionResult(job_id, job_id in done, requested if job_id in done else refusals[job_id]) for job_id in ids]


def _not_in_queue(ids: Sequence[str], lookup: Lookup) -> dict[str, str]:
    lookup.ask_accounting(lookup.gone(ids))
    found = lookup.jobs(ids)
    refusals = dict.fromkeys(ids, "no such job")
    refusals.update(dict.fromkeys(found.unreadable, "its record cannot be read"))
    refusals.update((job.id, "has already ended") for job in found.jobs)
    arrays = (job_id for job_id in ids if "." not in job_id and lookup.is_array(job_id))
    return refusals | {number: f"is an array: name a task, such as {number}.1, or use --array" for number in arrays}


def _remember(
    action: Action, done: dict[str, dict[int, Answer]], lookup: Lookup, sources: Sources, now: datetime
) -> None:
    marks: dict[tuple[str, str], list[int]] = {}
    for job_id, answers in done.items():
        number = job_id.partition(".")[0]
        if action is Action.DELETE and is_rest(job_id):
            sources.ledger.mark_rest(job_id, lookup.submitted(number) or now, len(answers), now)
        else:
            for task, answer in answers.items():
                marks.setdefault((number, DELETED if answer.is_removal else KILLED), []).append(task)
    for (number, kind), tasks in marks.items():
        if action is Action.DELETE:
            sources.ledger.mark(number, lookup.submitted(number) or now, kind, tasks, now)
        elif action is not Action.SUSPEND:
            sources.table.note_holds(number, [tasks], action is Action.HOLD)
    sources.ledger.save()
