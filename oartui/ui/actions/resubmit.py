"""Opening a past job in the form."""

from collections.abc import Sequence
from functools import partial

from oartui.model.job import Job, count_tasks
from oartui.model.spec import Reading
from oartui.model.wording import counted
from oartui.monitor.lanes import Lane
from oartui.query.rows import Array
from oartui.submission.draft import Draft, values_of
from oartui.submission.recover import failed_tasks
from oartui.ui.actions.submit import form_for
from oartui.ui.kit.dialogs import Choice, Chooser
from oartui.ui.kit.job_list import Selection


def resubmit(selection: Selection) -> None:
    job = selection.any_job()
    if job is None:
        return
    context = selection.context
    if not context.session.is_mine(job):
        owner = job.user or "someone else"
        context.tell(f"Job {job.id} is {owner}'s; only your own jobs can be submitted again.", "warning")
    elif job.array_id is None:
        _recover(selection, [job])
    else:
        _choose_tasks(selection, job)


def _choose_tasks(selection: Selection, job: Job) -> None:
    tasks = [task for task in selection.jobs.on(job.cluster).values() if task.array_id == job.array_id]
    failed = failed_tasks(tasks)
    offers = (
        Choice("f", f"Only the {counted(len(failed), 'failed task')}, with the same numbers", failed),
        Choice("t", f"Only task {job.array_index}", [] if isinstance(selection.row, Array) else [job]),
        Choice("a", f"All {counted(len(tasks), 'task')}", tasks if count_tasks(tasks) == len(tasks) else []),
    )
    if choices := [choice for choice in offers if choice.value]:
        selection.context.show(Chooser(f"Submit array {job.array_id} again", choices), partial(_recover, selection))
    else:
        selection.context.tell("This array is too large to be submitted again from here.", "warning")


def _recover(selection: Selection, jobs: Sequence[Job]) -> None:
    context = selection.context
    first = jobs[0]
    cluster = context.session.cluster_of(first)
    title = f"Job {first.id} again" if len(jobs) == 1 else f"{counted(len(jobs), 'task')} of {first.array_id} again"

    def show(reading: Reading) -> None:
        spec = reading.spec
        draft = Draft(
            values_of(spec), variables=list(spec.variables), title=title, notes=reading.notes, options=spec.options
        )
        context.hush()
        selection.view.show_when_free(form_for(selection, cluster, draft))

    context.tell(f"Asking how job {first.id} was submitted…")
    context.run(Lane.DISK, lambda: cluster.past.recover(cluster.job(first.id), jobs), show, subject=first.workdir)
