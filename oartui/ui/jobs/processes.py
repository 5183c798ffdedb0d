"""A screen with a running job's full meters and its busiest processes."""

from oartui.model.capability import Capability
from oartui.model.job import Job, State
from oartui.monitor.feed import Wants
from oartui.ui.jobs.meters import meter_lines, process_lines
from oartui.ui.kit.context import Context
from oartui.ui.kit.job_list import Selection
from oartui.ui.kit.spans import Line, paragraph
from oartui.ui.kit.text_screen import TextScreen


def show_processes(selection: Selection) -> None:
    job = selection.one_task()
    if job is None:
        return
    context = selection.context
    cluster = context.session.cluster_of(job)
    if job.state is not State.RUNNING or not context.session.is_mine(job):
        context.tell("Only a running job of yours can be sampled.", "warning")
    elif not cluster.offers(Capability.LIVE):
        context.tell(f"No live figures: {cluster.usage_reader.why_no_sampler()}.", "warning")
    else:
        context.show(ProcessesScreen(context, job))


class ProcessesScreen(TextScreen):
    def __init__(self, context: Context, job: Job) -> None:
        self._job = job
        super().__init__(context, f"What job {job.id} runs", self._lines)

    def on_mount(self) -> None:
        self.context.session.want(Wants(selected=self._job, processes=True))

    def update(self) -> None:
        self.show(self._lines)

    def _lines(self, width: int) -> list[Line]:
        picture = self.context.session.picture()
        job = picture.jobs.get(self._job.key, self._job)
        insight = picture.insight(job)
        if job.state is not State.RUNNING:
            return paragraph(f"It is {job.state} now.", width, "muted")
        if insight.why_not_live:
            return paragraph(f"No live figures: {insight.why_not_live}.", width, "warn")
        if insight.usage_series is None:
            return paragraph("Sampling…", width, "muted")
        sample = insight.usage_series.recent[-1]
        processes = process_lines(sample, width) if sample.processes else paragraph("Sampling…", width, "muted")
        return [*meter_lines(job, insight.usage_series, self.context.now(), width, in_full=True), [], *processes]
