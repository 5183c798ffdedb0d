"""The files that a planned job would empty as it starts."""

from collections.abc import Sequence

from oartui.model.job import Job
from oartui.model.spec import Plan
from oartui.schedulers.slurm.log_paths import NOT_A_TASK, OF_THE_BATCH_STEP, log_path
from oartui.schedulers.slurm.site import Site
from oartui.schedulers.slurm.submit.plan import SlurmPlan


def logs_replaced_by(plan: Plan, jobs: Sequence[Job], site: Site, user: str) -> list[str]:
    assert isinstance(plan, SlurmPlan)
    patterns = [plan.options.get("output"), plan.options.get("error")]
    paths: list[str | None] = []
    for job in jobs:
        task = job.array_index if "array" in plan.options and job.array_index is not None else NOT_A_TASK
        values = {**OF_THE_BATCH_STEP, "a": str(task), "b": str(task % 10), "r": "0", "u": user, "x": plan.name}
        if job.hosts and any("N" in pattern for pattern in patterns if pattern):
            # The new job may well get the same node.
            values["N"] = site.host_name(job.hosts[0]) or job.hosts[0]
        paths += (log_path(pattern, plan.workdir, values.get) for pattern in patterns if pattern != "none")
    found = [path for path in paths if path]
    return [] if found and site.appends_to_logs(plan.options.get("open-mode")) else found
