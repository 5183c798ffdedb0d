"""Asking for more walltime."""

from datetime import timedelta
from typing import TYPE_CHECKING

from oartui.diagnosis.outlook import about_more_time
from oartui.model.action import ActionResult
from oartui.model.errors import InputError
from oartui.model.job import Job, State
from oartui.model.times import parse_walltime
from oartui.model.wording import long_duration
from oartui.schedulers.interface import Capability
from oartui.ui.screens.dialogs import Prompt
from oartui.ui.session import Session

if TYPE_CHECKING:
    from oartui.ui.app import MonitorApp


async def extend(host: "MonitorApp", session: Session, job: Job) -> None:
    cluster = session.cluster
    if job.state is not State.RUNNING:
        host.tell(f"Job {job.id} is {job.state}, and only a running job can be given more time.", "warning")
        return
    if Capability.EXTEND not in cluster.backend.capabilities:
        host.tell(f"{cluster.backend.title} keeps a running job's limit. {about_more_time(False, '')}", "warning", 10)
        return

    def send(text: str) -> None:
        extra = parse_walltime(text.strip().removeprefix("+"))
        if extra < timedelta(seconds=1):
            raise InputError("Ask for at least a second.")

        def answered(result: ActionResult) -> None:
            session.monitor.refresh()
            host.tell(
                f"{long_duration(extra)} more for job {job.id}: {result.message}.",
                "information" if result.ok else "error",
                10,
            )

        host.tell(f"Asking for {long_duration(extra)} more for job {job.id}…", seconds=15)
        host.change(lambda: cluster.extend(job, extra), answered, lambda error: host.tell(str(error), "error"))

    left, progress = job.time_left(host.now()), session.insights.of(job).progress
    short_by = progress.needs * 1.2 - left if progress and progress.needs and left is not None else timedelta(0)
    quarters = max(-(-short_by // timedelta(minutes=15)), 2)
    ends = "" if left is None else f" It has {long_duration(left, seconds=False)} left."
    await host.push_screen(Prompt(f"How much more time for job {job.id}?{ends}", f"{quarters * 15}m", send))
