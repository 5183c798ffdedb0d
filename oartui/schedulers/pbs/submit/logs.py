"""The files that a planned job's output would replace."""

from oartui.schedulers.pbs.flavour import Flavour
from oartui.schedulers.pbs.log_paths import TASK_MARK, log_paths, without_host
from oartui.schedulers.pbs.submit.plan import PbsPlan
from oartui.transport.base import Transport


def planned_paths(flavour: Flavour, plan: PbsPlan, transport: Transport) -> list[str]:
    """The paths are read off the record that each new job would have, under an id that no job has."""
    values = plan.options.values
    record = {
        "Job_Name": values.get("-N") or "",
        "Job_Owner": transport.user,
        "Join_Path": values.get("-j") or "",
        "Keep_Files": values.get("-k") or "",
        "Variable_List": f"PBS_O_HOME={transport.home},PBS_O_WORKDIR={plan.workdir}",
    }
    for flag, field in (("-o", "Output_Path"), ("-e", "Error_Path")):
        if path := without_host(values.get(flag) or ""):
            is_numbered = plan.tasks.indexes and flavour.logs.numbers_each_task
            whole = path if path.startswith("$") else transport.absolute(path, plan.workdir)
            record[field] = f"{whole}-{TASK_MARK}" if is_numbered else whole
    ids = [f"0[{index}]" for index in plan.tasks.indexes] or ["0"]
    logs = (log_paths(flavour.logs, {**record, "Job_Id": job_id}) for job_id in ids)
    return [path for each in logs for path in (each.stdout, each.stderr) if path]
