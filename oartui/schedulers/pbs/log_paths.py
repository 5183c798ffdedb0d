"""Where a job's output ends up."""

import re

from oartui.schedulers.pbs.flavour import PBS_PRO, Flavour
from oartui.schedulers.pbs.records import Fields
from oartui.schedulers.pbs.values import task_index

TASK_MARK = "^array_index^"
_SHELL_VARIABLE = re.compile(r"\$(?:\{(\w+)\}|(\w+))")


def without_host(path: str) -> str:
    host, colon, rest = path.partition(":")
    return rest if colon and "/" not in host else path


def variable(fields: Fields, name: str) -> str | None:
    """One of the job's variables, which only its owner sees."""
    listed = fields.get("Variable_List", "")
    start = f",{listed}".find(f",{name}=")
    if start < 0:
        return None
    value = listed[start + len(name) + 1 :]
    if "\\" not in value:
        return value.partition(",")[0]
    return re.sub(r"\\(.)", r"\1", re.split(r"(?<!\\),", value, maxsplit=1)[0])


def log_paths(flavour: Flavour, fields: Fields) -> tuple[str | None, str | None, bool]:
    """Those of stdout and stderr, and whether they stay on the node until the end."""
    join, keep = fields.get("Join_Path"), fields.get("Keep_Files", "")
    first = "e" if join == "eo" else "o"
    stdout = _path(flavour, fields, first, keep)
    stderr = stdout if join in ("oe", "eo") else _path(flavour, fields, "e", keep)
    return stdout, stderr, first not in keep and not stdout == stderr == "/dev/null"


def _path(flavour: Flavour, fields: Fields, stream: str, keep: str) -> str | None:
    job_id = fields["Job_Id"]
    path = without_host(fields.get("Output_Path" if stream == "o" else "Error_Path", ""))
    if stream in keep and "d" not in keep:
        home = fields.get("jobdir") or variable(fields, "PBS_O_HOME")
        path = f"{home}/{_default_name(flavour, fields, stream)}" if home else ""
    elif path.endswith("/") and flavour is PBS_PRO:
        path += f"{job_id.replace('[]', f'[{TASK_MARK}]')}.{'OU' if stream == 'o' else 'ER'}"
    elif path.endswith("/"):
        path += _default_name(flavour, fields, stream)
    if "$" in path and flavour is not PBS_PRO:
        path = _expanded(path, fields)
    if TASK_MARK in path and (index := task_index(job_id)) is not None:
        path = path.replace(TASK_MARK, str(index))
    return path if path.startswith("/") else None


def _default_name(flavour: Flavour, fields: Fields, stream: str) -> str:
    number, is_task, _ = fields["Job_Id"].partition(".")[0].partition("[")
    name = f"{fields.get('Job_Name', '')}.{stream}{number}"
    return f"{name}{flavour.before_task_number}{TASK_MARK}" if is_task else name


def _expanded(path: str, fields: Fields) -> str:
    """Torque's node expands variables, while the server keeps them as written. One that we lack gives no path."""
    known = {
        "PBS_JOBID": fields["Job_Id"],
        "PBS_JOBNAME": fields.get("Job_Name"),
        "PBS_ARRAYID": TASK_MARK if "[" in fields["Job_Id"] else None,
        "USER": fields.get("Job_Owner", "").partition("@")[0],
        "HOME": variable(fields, "PBS_O_HOME"),
    }
    path = _SHELL_VARIABLE.sub(lambda m: known.get(m[1] or m[2]) or variable(fields, m[1] or m[2]) or "\0", path)
    return "" if "\0" in path else path
