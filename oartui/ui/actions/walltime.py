"""Asking for more walltime."""

import math
from datetime import timedelta
from functools import partial

from oartui.diagnosis.progress.outlook import about_more_time
from oartui.model.action import ActionResult
from oartui.model.capability import Capability
from oartui.model.errors import InputError
from oartui.model.job import Job, State
from oartui.model.times import parse_walltime
from oartui.model.wording import long_duration
from oartui.ui.kit.context import Context
from oartui.ui.kit.dialogs import Prompt
from oartui.ui.kit.job_list import Selection

_MARGIN = 1.2


def extend(selection: Selection) -> None:
    job = selection.one_task()
    if job is None:
        return
    context = selection.context
    cluster = context.session.cluster_of(job)
    if job.state is not State.RUNNING:
        context.tell(f"Job {job.id} is {job.state}. This key asks for more time for a job that runs.", "warning")
    elif not cluster.offers(Capability.EXTEND):
        context.tell(f"{cluster.title} keeps a running job's limit. {about_more_time(False, '')}", "warning", 10)
    else:
        context.show(_question(context, job), partial(_send, context, job))


def _question(context: Context, job: Job) -> Prompt[timedelta]:
    left = job.time_left(context.now())
    progress = context.session.picture().insight(job).progress
    short_by = progress.needs * _MARGIN - left if progress and progress.needs and left is not None else timedelta(0)
    quarters = max(math.ceil(short_by / timedelta(minutes=15)), 2)
    ends = "" if left is None else f" It has {long_duration(left, seconds=False)} left."
    return Prompt(f"How much more time for job {job.id}?{ends}", f"{quarters * 15}m", _extra_time)


def _extra_time(text: str) -> timedelta:
    extra = parse_walltime(text.strip().removeprefix("+"))
    if extra < timedelta(seconds=1):
        raise InputError("Ask for at least a second.")
    return extra


def _send(context: Context, job: Job, extra: timedelta) -> None:
    def answered(result: ActionResult) -> None:
        context.session.refresh()
        message = f"{long_duration(extra)} more for job {job.id}: {result.message}."
        context.tell(message, "information" if result.ok else "error", seconds=10)

    context.tell(f"Asking for {long_duration(extra)} more for job {job.id}…", seconds=15)
    context.change(partial(context.session.cluster_of(job).extend, job, extra), answered)
