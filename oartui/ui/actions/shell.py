"""A shell in a running job."""

from functools import partial

from oartui.model.capability import Capability
from oartui.model.job import State
from oartui.monitor.lanes import Lane
from oartui.ui.kit.job_list import Selection


def open_shell(selection: Selection) -> None:
    job = selection.one_task()
    if job is None:
        return
    context = selection.context
    cluster = context.session.cluster_of(job)
    if not cluster.offers(Capability.SHELL_IN_JOB):
        context.tell(f"The {cluster.title} scheduler does not offer {Capability.SHELL_IN_JOB.value}.", "warning")
    elif job.state is not State.RUNNING or job.user != cluster.user:
        whose = f"job {job.id} is {job.user}'s, and {job.state}"
        context.tell(f"A shell opens only in a running job of yours; {whose}.", "warning")
    else:
        hand_over = partial(context.hand_over, cluster, changes=True)
        context.run(Lane.CHANGE, partial(cluster.shell_command, job), hand_over)
