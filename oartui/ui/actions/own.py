"""The user's own commands, once for each of the chosen jobs."""

from collections.abc import Sequence
from functools import partial

from oartui.model.job import Job, id_order
from oartui.monitor.hooks import run_behind, run_in_front
from oartui.monitor.lanes import Lane
from oartui.monitor.notices import job_variables
from oartui.ui.actions.orders import named
from oartui.ui.kit.context import Context
from oartui.ui.kit.dialogs import Confirm
from oartui.ui.kit.job_list import Selection

MOST_JOBS = 100


def run_own(selection: Selection, name: str) -> None:
    context = selection.context
    command = context.settings.commands[name]
    if not selection.marks and selection.any_job() is None:
        return
    jobs = selection.chosen() if selection.marks or selection.job is None else [selection.job]
    jobs.sort(key=lambda job: id_order(job.id))
    if any(context.session.cluster_of(job).read_only for job in jobs):
        context.tell("Read-only mode: oartui runs none of your commands.", "warning")
    elif len(jobs) > MOST_JOBS:
        context.tell(f"A command runs for {MOST_JOBS} jobs at most.", "warning")
    elif command.confirm or len(jobs) > 1:
        question = Confirm(f"Run {name} for {named(jobs)}?", [(command.run, "muted")], yes="Run")
        context.show(question, lambda agreed: _run(context, name, jobs))
    else:
        _run(context, name, jobs)


def _run(context: Context, name: str, jobs: Sequence[Job]) -> None:
    command = context.settings.commands[name]

    def started(problem: str | None) -> None:
        context.tell(f"{name}: {problem}" if problem else f"Started {name}.", "error" if problem else "information")

    for job in jobs:
        variables = job_variables(job, SSH=context.session.cluster_of(job).settings.ssh)
        if command.background:
            context.run(Lane.CHANGE, partial(run_behind, command.run, variables), started)
        else:
            context.lend_terminal(partial(run_in_front, command.run, variables), pause_on_failure=True)
