"""From a record of `qacct` to a job."""

from oartui.model.job import Job, State
from oartui.schedulers.common.values import whole_number
from oartui.schedulers.sge.records.accounting import Fields
from oartui.schedulers.sge.usage import usage_of
from oartui.schedulers.sge.values.notation import date, duration


def accounted_job(job_id: str, fields: Fields) -> Job:
    """All but the ending."""
    number, _, task = job_id.partition(".")
    said = {name: value for name, value in fields.items() if value not in ("NONE", "UNKNOWN", "")}
    started = date(said.get("start_time"))
    return Job(
        id=job_id,
        state=State.UNKNOWN,
        left_queue=True,
        name=said.get("jobname"),
        user=said.get("owner"),
        queue=said.get("qname"),
        project=said.get("project"),
        workdir=said.get("cwd"),
        array_id=number if task else None,
        array_index=whole_number(task),
        submitted=date(said.get("qsub_time")),
        started=started,
        ended=date(said.get("end_time")),
        elapsed=duration(said.get("ru_wallclock")) if started else None,
        hosts=(said["hostname"],) if started and "hostname" in said else (),
        node_count=None if "granted_pe" in said else 1,
        total_cores=whole_number(said.get("slots")) or None,
        usage=usage_of(said) if started else None,
    )
