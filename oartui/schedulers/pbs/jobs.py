"""From the fields of `qstat` to a job."""

import re
from functools import lru_cache
from sys import intern

from oartui.model.errors import ParseError
from oartui.model.job import WAITING, Event, Job, State, Usage
from oartui.model.tasks import parse_ranges
from oartui.model.text import excerpt
from oartui.schedulers.common.values import whole_number
from oartui.schedulers.pbs.flavour import Flavour
from oartui.schedulers.pbs.log_paths import Logs, log_paths
from oartui.schedulers.pbs.records import Fields, submit_arguments, variable
from oartui.schedulers.pbs.states import ENDED_LETTERS, has_ended_elsewhere, is_borrowed, outcome_of
from oartui.schedulers.pbs.submit.options import submitted_command
from oartui.schedulers.pbs.submit.resources import totals
from oartui.schedulers.pbs.values import JOB_ID, array_of, duration, moment, shared, shortened, size, task_index

PLANNED_VNODES = "estimated.exec_vnode"
_FACTS = (("Comment", "comment"), ("Placement", "Resource_List.place"))
_PENDING_FACTS = (*_FACTS, ("Planned on", PLANNED_VNODES))


def job_from_fields(flavour: Flavour, fields: Fields) -> Job:
    """For PBS Pro's record of a whole array, a job whose id is its `array_id`."""
    get = fields.get
    full_id = get("Job_Id", "")
    letter = get("job_state")
    if not letter or not JOB_ID.fullmatch(full_id):
        raise ParseError(f"Cannot read the record of job {excerpt(full_id)}: it lacks an id or a state.")
    server = get("server", "")
    job_id = shortened(full_id, server)
    is_task = "[" in job_id
    depends_on = _dependencies(fields["depend"], server) if "depend" in fields else ()
    outcome = outcome_of(flavour.title, flavour.endings, fields, depends_on)
    is_over = letter in ENDED_LETTERS
    is_pending = outcome.state is State.PENDING
    has_own_record = not is_borrowed(fields)
    has_run = outcome.state not in WAITING and has_own_record  # a requeued job is shown with its last run's times
    hosts, given_cores = _placement(get("exec_host", "") if has_run else "")
    requested = get("Resource_List.select") or get("Resource_List.nodes")
    asked = totals(
        requested,
        get("Resource_List.nodect"),
        get("Resource_List.procs") or get("Resource_List.ncpus"),
        get("Resource_List.ngpus") or get("Resource_List.gpus"),
    )
    is_interactive = get("interactive", "False") not in ("False", "0")
    logs = Logs() if is_interactive else log_paths(flavour.logs, fields)
    project = get("project") if flavour.project_flags == ("-P",) else get("Account_Name") or get("project")
    facts = _PENDING_FACTS if is_pending else _FACTS
    return Job(
        id=job_id,
        state=outcome.state,
        native_state=letter,
        reason=outcome.reason,
        cause=outcome.cause,
        name=shared(get("Job_Name")),
        user=shared(get("Job_Owner", "").partition("@")[0]),
        queue=shared(get("queue")),
        project=None if project == "_pbs_project_default" else shared(project),
        command=submitted_command(flavour, submit_arguments(fields)),
        workdir=shared(get("init_work_dir") or variable(fields, "PBS_O_WORKDIR")),
        stdout=logs.stdout,
        stderr=logs.stderr,
        array_id=intern(array_of(job_id)) if is_task else None,
        array_index=task_index(job_id),
        depends_on=depends_on,
        submitted=moment(get("qtime" if is_task else "ctime") or get("ctime")),
        started=moment(get("stime") or get("start_time")) if has_run else None,
        ended=moment(get("obittime") or get("comp_time") or get("mtime")) if is_over and has_own_record else None,
        expected_start=moment(get("estimated.start_time")) if is_pending else None,
        walltime=duration(get("Resource_List.walltime")),
        elapsed=duration(get("resources_used.walltime")) if has_run else None,
        hosts=hosts,
        node_count=len(hosts) or asked.nodes,
        total_cores=(given_cores or asked.cores) if flavour.trusts_placement else (asked.cores or given_cores),
        total_gpus=asked.gpus,
        total_memory=size(get("Resource_List.mem")),
        exit_code=outcome.exit_code,
        signal=outcome.signal,
        restarts=_restarts(fields, has_run) if has_own_record else None,
        usage=_usage(fields) if has_run else None,
        left_queue=outcome.state is State.UNKNOWN and (is_over or has_ended_elsewhere(fields)),
        logs_come_late=logs.come_late,
        interactive=is_interactive,
        requested=shared(requested),
        facts=tuple([(label, fields[name]) for label, name in facts if name in fields]),
        events=_hint(fields["sched_hint"]) if "sched_hint" in fields else (),
    )


def spellings_of(fields: Fields) -> set[str]:
    """The ids under which a record that cannot be read may have been listed."""
    job_id = fields.get("Job_Id", "")
    if not JOB_ID.fullmatch(job_id):
        return set()
    # Without its `server`, there is no telling which spelling the job has had.
    return {job_id, shortened(job_id, fields.get("server", job_id.partition(".")[2]))}


@lru_cache(maxsize=256)
def _dependencies(text: str, server: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys(job_id for _, job_id in conditions_in(text, server)))


def conditions_in(text: str, server: str) -> list[tuple[str, str]]:
    """Each kind with one id, of `afterok:1.s@s:2.s@s,beforeany:3.s@s`. The jobs after `before` wait for this one."""
    entries = (re.split(r"(?<!\\):", entry) for entry in text.split(",") if entry.startswith("after"))
    return [
        (kind.removesuffix("array"), shortened(match[0], server))
        for kind, *ids in entries
        for match in filter(None, map(JOB_ID.match, ids))
    ]


@lru_cache(maxsize=1024)
def _placement(text: str) -> tuple[tuple[str, ...], int | None]:
    """The hosts and the number of cores in `n1/0*8+n2/0*8`, `n1/0+n1/1` or `n1/0-3,7`."""
    hosts: dict[str, None] = {}
    cores = 0
    for host, slots, times in re.findall(r"([^+/]+)/([0-9,-]+)(?:\*([0-9]{1,6}))?", text):
        hosts[intern(host)] = None
        cores += int(times) if times else sum(map(len, parse_ranges(slots) or ()))
    return tuple(hosts), cores or None


def _restarts(fields: Fields, has_run: bool) -> int | None:
    """A job that waits after it has started is on its way to a restart."""
    starts = whole_number(fields.get("run_count") or fields.get("start_count"))
    if starts is None:
        return None
    return max(starts - 1, 0) if has_run else starts


def _usage(fields: Fields) -> Usage | None:
    cpu_time = duration(fields.get("resources_used.cput"))
    memory = size(fields.get("resources_used.mem"))
    if cpu_time is None and memory is None:
        return None
    return Usage(cpu_time=cpu_time, peak_memory=memory or None, memory_of="job")


def _hint(text: str) -> tuple[Event]:
    return (Event(time=None, kind="sched_hint", text=" ".join(text.split())),)
