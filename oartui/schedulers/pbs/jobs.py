"""From the fields of `qstat` to a job."""

import re
from functools import lru_cache
from sys import intern

from oartui.model.errors import ParseError
from oartui.model.job import WAITING, Event, Job, State, Usage
from oartui.model.text import excerpt
from oartui.model.wording import listed
from oartui.schedulers.pbs.flavour import PBS_PRO, Flavour
from oartui.schedulers.pbs.log_paths import log_paths, variable
from oartui.schedulers.pbs.records import Fields
from oartui.schedulers.pbs.states import Outcome, ending
from oartui.schedulers.pbs.submit.options import submitted_command
from oartui.schedulers.pbs.submit.resources import totals
from oartui.schedulers.pbs.values import JOB_ID, duration, moment, shortened, size, task_index, with_index

HELD_BY_OPERATOR = "held by an operator"
HELD_BY_SYSTEM = "held by the system"
PLANNED_ON = "Planned on"
_PLAIN_STATES = {
    "R": Outcome(State.RUNNING),
    "B": Outcome(State.RUNNING),
    "E": Outcome(State.FINISHING),
    "S": Outcome(State.SUSPENDED),
    "U": Outcome(State.SUSPENDED, "its workstation is in use"),
    "T": Outcome(State.PENDING, "on its way to another queue"),
    "W": Outcome(State.PENDING, "waits for its start time"),
}
_UNKNOWN = Outcome(State.UNKNOWN)
_ENDED = ("F", "X", "C")
_FACTS = (("Comment", "comment"), ("Placement", "Resource_List.place"))
_PENDING_FACTS = (*_FACTS, (PLANNED_ON, "estimated.exec_vnode"))
_COMMENTS = (
    (re.compile(r"Insufficient amount of (?:\w+ )?resource:? (\w+)"), r"waits for resources (\1)"),
    (re.compile(r"Not enough free nodes|No available resources"), "waits for resources"),
    (re.compile(r"conflict with (?:a )?reservation"), "waits behind a reservation or a job ahead of it"),
)


def job_from_fields(flavour: Flavour, fields: Fields) -> Job:
    """For PBS Pro's record of a whole array, a job whose id is its `array_id`."""
    get = fields.get
    full_id, letter, server = get("Job_Id", ""), get("job_state"), get("server", "")
    if not letter or not JOB_ID.fullmatch(full_id):
        raise ParseError(f"Cannot read the record of job {excerpt(full_id)}: it lacks an id or a state.")
    job_id = shortened(full_id, server)
    depends_on = _dependencies(fields["depend"], server) if "depend" in fields else ()
    if letter in _ENDED:
        outcome = _ending(flavour, fields)
    elif letter in ("Q", "H"):
        outcome = _wait(letter, get("Hold_Types", ""), get("comment", ""), depends_on, "[" in job_id)
    elif letter == "M":
        outcome = Outcome(State.UNKNOWN, f"moved to {get('queue') or 'another server'}")
    else:
        outcome = _PLAIN_STATES.get(letter, _UNKNOWN)
    # A task without a record of its own is shown with its array's times, and a requeued job with its last run's.
    is_borrowed = letter in _ENDED and "[" in job_id and get("comment", "").startswith("Subjob ")
    has_run = outcome.state not in WAITING and not is_borrowed
    hosts, given_cores = _placement(get("exec_host", "")) if has_run else ((), None)
    requested = get("Resource_List.select") or get("Resource_List.nodes")
    nodes, cores, gpus = totals(
        requested,
        get("Resource_List.nodect"),
        get("Resource_List.procs") or get("Resource_List.ncpus"),
        get("Resource_List.ngpus") or get("Resource_List.gpus"),
    )
    is_interactive = get("interactive", "False") not in ("False", "0")
    stdout, stderr, come_late = (None, None, False) if is_interactive else log_paths(flavour, fields)
    ended = get("obittime") or get("comp_time") or get("mtime") if letter in _ENDED and not is_borrowed else None
    project = get("Account_Name") or get("project")
    facts = _PENDING_FACTS if outcome.state is State.PENDING else _FACTS
    return Job(
        id=job_id,
        state=outcome.state,
        native_state=letter,
        reason=outcome.reason,
        name=shared(get("Job_Name")),
        user=shared(get("Job_Owner", "").partition("@")[0]),
        queue=shared(get("queue")),
        project=None if project == "_pbs_project_default" else shared(project),
        command=submitted_command(flavour, submit_arguments(fields)),
        workdir=shared(get("init_work_dir") or variable(fields, "PBS_O_WORKDIR")),
        stdout=stdout,
        stderr=stderr,
        array_id=intern(with_index(job_id, "")) if "[" in job_id else None,
        array_index=task_index(job_id),
        depends_on=depends_on,
        submitted=moment(get("qtime" if "[" in job_id else "ctime") or get("ctime")),
        started=moment(get("stime") or get("start_time")) if has_run else None,
        ended=moment(ended),
        expected_start=moment(get("estimated.start_time")) if outcome.state is State.PENDING else None,
        walltime=duration(get("Resource_List.walltime")),
        elapsed=duration(get("resources_used.walltime")) if has_run else None,
        hosts=hosts,
        node_count=len(hosts) or nodes,
        total_cores=(cores or given_cores) if flavour is PBS_PRO else (given_cores or cores),
        total_gpus=gpus,
        total_memory=size(get("Resource_List.mem")),
        exit_code=outcome.exit_code,
        signal=outcome.signal,
        usage=_usage(fields) if has_run else None,
        left_queue=outcome.state is State.UNKNOWN and (letter in _ENDED or letter == "M"),
        logs_come_late=come_late,
        interactive=is_interactive,
        requested=shared(requested),
        facts=tuple([(label, fields[name]) for label, name in facts if name in fields]),
        events=(Event(None, "sched_hint", " ".join(fields["sched_hint"].split())),) if "sched_hint" in fields else (),
    )


def shared(text: str | None) -> str | None:
    return intern(text) if text else None


def submit_arguments(fields: Fields) -> str:
    return fields.get("Submit_arguments") or fields.get("submit_args") or ""


def _ending(flavour: Flavour, fields: Fields) -> Outcome:
    status, comment = fields.get("Exit_status") or fields.get("exit_status") or "", fields.get("comment", "")
    if not status and comment == "Subjob failed":
        return Outcome(State.FAILED, "failed; its exit status was not kept")
    deleted = None
    if by := re.search(r"(?:terminated|deleted) by ([^\s@]+)@", comment):
        deleted = f"deleted by {by[1]}"
    elif comment == "Subjob terminated" or (flavour is PBS_PRO and fields.get("substate") == "91"):
        deleted = "deleted"
    elif not status and fields["job_state"] != "X" and not fields.keys() & {"stime", "start_time", "exec_host"}:
        deleted = None if comment.startswith("Subjob ") else "removed before it started"
    used, walltime = duration(fields.get("resources_used.walltime")), duration(fields.get("Resource_List.walltime"))
    return ending(flavour, status, deleted, used, walltime)


@lru_cache(maxsize=256)
def _wait(letter: str, holds: str, comment: str, depends_on: tuple[str, ...], is_task: bool) -> Outcome:
    """The holds count even in state Q, which is how the tasks of a held array can be shown."""
    if "u" in holds or "o" in holds:
        return Outcome(State.HELD, "held" if "u" in holds else HELD_BY_OPERATOR)
    if depends_on and (letter == "H" or "s" in holds):
        return Outcome(State.PENDING, f"waits for {listed(depends_on)}")
    if "s" in holds:
        return Outcome(State.BLOCKED, f"{HELD_BY_SYSTEM}: {comment}" if comment else HELD_BY_SYSTEM)
    if letter == "H":
        return Outcome(State.PENDING, "waits for its turn in the array") if is_task else Outcome(State.HELD, "held")
    verdict, _, cause = comment.partition(": ")
    if verdict == "Can Never Run":
        return Outcome(State.BLOCKED, f"can never run: {cause[:1].lower()}{cause[1:]}")
    if verdict != "Not Running":
        return Outcome(State.PENDING)
    plain = (match.expand(words) for pattern, words in _COMMENTS if (match := pattern.search(cause)))
    return Outcome(State.PENDING, next(plain, cause[:1].lower() + cause[1:]).strip() or None)


@lru_cache(maxsize=256)
def _dependencies(text: str, server: str) -> tuple[str, ...]:
    """`afterok:1.s@s:2.s@s,beforeany:3.s@s`. The jobs after `before` wait for this one."""
    parts = (part for entry in text.split(",") if entry.startswith("after") for part in re.split(r"(?<!\\):", entry))
    return tuple(dict.fromkeys(shortened(match[0], server) for part in parts if (match := JOB_ID.match(part))))


@lru_cache(maxsize=1024)
def _placement(text: str) -> tuple[tuple[str, ...], int | None]:
    """The hosts and the number of cores in `n1/0*8+n2/0*8`, `n1/0+n1/1` or `n1/0-3,7`."""
    hosts: dict[str, None] = {}
    cores = 0
    for host, slots, times in re.findall(r"([^+/]+)/([0-9,-]+)(?:\*([0-9]{1,6}))?", text):
        hosts[intern(host)] = None
        spans = re.findall(r"([0-9]{1,6})(?:-([0-9]{1,6}))?", slots)
        cores += int(times) if times else sum(int(last or first) - int(first) + 1 for first, last in spans)
    return tuple(hosts), cores if cores > 0 else None


def _usage(fields: Fields) -> Usage | None:
    cpu_time, memory = duration(fields.get("resources_used.cput")), size(fields.get("resources_used.mem"))
    return None if cpu_time is None and memory is None else Usage(cpu_time, memory or None)
