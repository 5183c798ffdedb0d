"""The commands that change jobs, and their replies. Exit statuses mislead, so only the lines count."""

import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from oartui.model.action import Action
from oartui.model.job import State
from oartui.schedulers.sge.ids import as_ranges, parse_ranges, range_text
from oartui.transport.base import Reply

_COMMANDS = {
    Action.HOLD: ("qhold",),
    Action.RESUME: ("qrls",),
    Action.DELETE: ("qdel",),
    Action.SUSPEND: ("qmod", "-sj"),
}
_RESUMING = {State.BLOCKED: ("qmod", "-cj"), State.SUSPENDED: ("qmod", "-usj")}
_TASKS = r"[1-9][0-9]{0,8}(?:-[0-9]{1,9}:[1-9][0-9]{0,8})?"
_SUBJECTS = (
    re.compile(rf"tasks? (?P<tasks>{_TASKS}(?:,{_TASKS})*) of job (?P<number>[0-9]+)"),
    re.compile(rf'job "(?P<number>[0-9]+)" task "(?P<tasks>{_TASKS})"'),
    re.compile(rf'(?:[Jj]ob|task) "?(?P<number>[0-9]+)(?:\.(?P<tasks>{_TASKS}))?'),
)
_ACCEPTED = re.compile(
    r"modified hold of|has deleted|has registered|already in deletion|- (un)?suspended job|cleared error state"
)
_REFUSALS = (
    (re.compile("does not exist|invalid queue or job"), "has already ended"),
    (re.compile("necessary privileges|no permission|at least owner"), "belongs to someone else"),
    (re.compile("already unsuspended"), "is suspended by its queue, which only an administrator can undo"),
)
_OUTAGE = re.compile("commlib error|unable to (send message to|contact) qmaster|failed receiving gdi")


class Answer(NamedTuple):
    ok: bool
    words: str

    @property
    def is_removal(self) -> bool:
        """The job was waiting, so it is gone at once and gets no accounting record."""
        return "has deleted" in self.words


Answers = Mapping[tuple[str, int], Answer]
"""By job number and task. Task 0 stands for all that have no answer of their own."""


def command_for(action: Action, state: State) -> tuple[str, ...]:
    return _RESUMING.get(state, _COMMANDS[action]) if action is Action.RESUME else _COMMANDS[action]


def arguments(number: str, tasks: Iterable[int]) -> list[str]:
    """One for each run of tasks."""
    return [f"{number}.{text}" if (text := range_text(run)) else number for run in as_ranges(tasks)]


def is_outage(reply: Reply) -> bool:
    return bool(_OUTAGE.search(reply.stderr + reply.stdout))


def parse_answers(reply: Reply) -> Answers:
    answers = {}
    for line in f"{reply.stdout}\n{reply.stderr}".splitlines():
        if match := next(filter(None, (subject.search(line) for subject in _SUBJECTS)), None):
            answer = Answer(bool(_ACCEPTED.search(line)), line.strip())
            for tasks in parse_ranges(match["tasks"] or ""):
                answers.update({(match["number"], task): answer for task in tasks})
    if not answers and (reply.status or is_outage(reply)):
        raise reply.failure()
    return answers


def answer_for(answers: Answers, number: str, task: int) -> Answer | None:
    # A job that is no array may be called its task 1.
    return answers.get((number, task)) or answers.get((number, 0)) or (None if task else answers.get((number, 1)))


def refusal(action: Action, answer: Answer | None) -> str:
    if answer is None:
        is_release = action is Action.RESUME
        return "has a hold that only an administrator can lift" if is_release else "Grid Engine did not answer for it"
    return next((words for sign, words in _REFUSALS if sign.search(answer.words)), answer.words)
