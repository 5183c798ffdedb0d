"""Opening a past job in the form."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING

from oartui.cluster.cluster import Cluster
from oartui.model.job import Job, count_tasks
from oartui.model.spec import Reading
from oartui.model.wording import counted
from oartui.submission.recover import failed_tasks
from oartui.ui.form.draft import Draft, values_of
from oartui.ui.screens.dialogs import Choice, Chooser

if TYPE_CHECKING:
    from oartui.ui.app import MonitorApp


async def edit_again(
    host: "MonitorApp",
    cluster: Cluster,
    job: Job,
    tasks: Sequence[Job],
    is_one_task: bool,
    open_form: Callable[[Draft], object],
) -> None:
    """`tasks` are all those of the job's array, if it has one."""
    if job.user != cluster.user:
        host.tell(
            f"Job {job.id} is {job.user or 'someone else'}'s; only your own jobs can be submitted again.", "warning"
        )
        return

    def recover(chosen: Sequence[Job]) -> None:
        first = chosen[0] if chosen else job

        def show(reading: Reading) -> None:
            spec = reading.spec
            title = (
                f"Job {first.id} again"
                if len(chosen) < 2
                else f"{counted(len(chosen), 'task')} of {job.array_id} again"
            )
            host.clear_notifications()
            open_form(Draft(values_of(spec), {}, list(spec.variables), title, reading.notes, options=spec.options))

        host.tell(f"Asking how job {first.id} was submitted…")
        host.ask(lambda: cluster.past.recover(cluster.job(first.id), chosen), show)

    if not tasks:
        recover(())
        return
    failed = failed_tasks(tasks)
    offers = (
        ("f", f"Only the {counted(len(failed), 'failed task')}, with the same numbers", failed),
        ("t", f"Only task {job.array_index}", [job] if is_one_task else []),
        ("a", f"All {counted(len(tasks), 'task')}", tasks if count_tasks(tasks) == len(tasks) else []),
    )
    choices = [Choice(label, partial(recover, chosen), key) for key, label, chosen in offers if chosen]
    if choices:
        await host.push_screen(Chooser(f"Submit array {job.array_id} again", choices))
    else:
        host.tell("This array is too large to be submitted again from here.", "warning")
