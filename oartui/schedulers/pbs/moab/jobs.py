"""From what `showq` and `checkjob` say to a job."""

import re
from datetime import timedelta

from oartui.model.errors import ParseError
from oartui.model.job import WAITING, Job, State, Usage
from oartui.model.text import excerpt
from oartui.schedulers.pbs.flavour import MOAB
from oartui.schedulers.pbs.jobs import HELD_BY_OPERATOR, HELD_BY_SYSTEM, shared
from oartui.schedulers.pbs.records import Fields
from oartui.schedulers.pbs.states import Outcome, ending
from oartui.schedulers.pbs.values import MOAB_ID, count, duration, moment, task_index

_STATES = {
    "Idle": Outcome(State.PENDING),
    "Migrated": Outcome(State.PENDING),
    "Staging": Outcome(State.PENDING, "waits for its files to be staged"),
    "Deferred": Outcome(State.PENDING, "could not be started; Moab will try again"),
    "NotQueued": Outcome(State.PENDING, "not queued by the resource manager"),
    "Hold": Outcome(State.HELD, "held, or waits for another job"),
    "UserHold": Outcome(State.HELD, "held"),
    "SystemHold": Outcome(State.HELD, HELD_BY_OPERATOR),
    "BatchHold": Outcome(State.BLOCKED, f"{HELD_BY_SYSTEM}: Moab cannot run it"),
    "Starting": Outcome(State.RUNNING),
    "Running": Outcome(State.RUNNING),
    "Suspended": Outcome(State.SUSPENDED),
    "Canceling": Outcome(State.FINISHING, "being deleted"),
    "Vacated": Outcome(State.NODE_FAIL, "stopped by a system failure"),
}
_LIMITED = Outcome(State.PENDING, "kept back by a policy or a dependency")
_LINE = re.compile(r"^([A-Z][\w ]{0,30}):[ \t]+(\S.*?)[ \t]*$", re.MULTILINE)
_IN_CHECKJOB = {
    name: re.compile(pattern, re.MULTILINE)
    for name, pattern in {
        "JobID": r"^job (\S+)",
        "JobName": r"^AName: +(.*\S)",
        "State": r"^State: +(\w+)",
        "CompletionCode": r"Completion Code: +(\S+)",
        "User": r"^Creds:.*\buser:(\S+)",
        "Account": r"^Creds:.*\baccount:(\S+)",
        "Class": r"^Creds:.*\bclass:(\S+)",
        "AWDuration": r"^WallTime: +(\S+) of",
        "ReqAWDuration": r"^WallTime: +\S+ of (\S+)",
    }.items()
}


def array_of(task_id: str) -> str:
    head, _, tail = task_id.partition("[")
    return head + tail.partition("]")[2]


def job_from_attributes(fields: Fields) -> Job:
    get = fields.get
    job_id, word = get("JobID", ""), get("State")
    if not word or not MOAB_ID.fullmatch(job_id):
        raise ParseError(f"Cannot read the record of job {excerpt(job_id)}: it lacks an id or a state.")
    used, walltime = duration(get("AWDuration")), duration(get("ReqAWDuration"))
    is_over = word in ("Completed", "Removed", "Vacated") or get("queue") == "completed"
    if is_over and word != "Vacated":
        outcome = _ending(word, get("CompletionCode", ""), used, walltime)
    elif word == "Idle" and get("queue") == "blocked":
        outcome = _LIMITED
    else:
        outcome = _STATES.get(word) or Outcome(State.UNKNOWN)
    has_run = outcome.state not in WAITING
    nodes, host, cpu_time = count(get("ReqNodes")) or None, get("MasterHost"), duration(get("StatPSUtl"))
    is_on_one_node = nodes == 1 or get("ReqProcs") == "1"
    facts = (("First node", None if is_on_one_node else host), ("QOS", get("QOS")))
    return Job(
        id=job_id,
        state=outcome.state,
        native_state=shared(word),
        reason=outcome.reason,
        name=shared(get("JobName")),
        user=shared(get("User")),
        queue=shared(get("Class")),
        project=shared(get("Account")),
        array_id=shared(array_of(job_id)) if "[" in job_id else None,
        array_index=task_index(job_id),
        submitted=moment(get("SubmissionTime")),
        started=moment(get("StartTime")) if has_run else None,
        ended=moment(get("CompletionTime")) if is_over else None,
        expected_start=moment(get("RsvStartTime")) if outcome.state is State.PENDING else None,
        walltime=walltime,
        elapsed=used if has_run else None,
        hosts=(host,) if host and has_run and is_on_one_node else (),
        node_count=nodes,
        total_cores=count(get("ReqProcs")) or None,
        exit_code=outcome.exit_code,
        signal=outcome.signal,
        usage=Usage(cpu_time) if cpu_time and has_run else None,
        left_queue=is_over and outcome.state is State.UNKNOWN,
        logs_come_late=True,
        facts=tuple([(label, value) for label, value in facts if value]),
    )


def _ending(word: str, code: str, used: timedelta | None, walltime: timedelta | None) -> Outcome:
    """The code is the resource manager's exit status, `CNCLD`, or both as in `CNCLD(271)`."""
    deleted = "deleted" if code.startswith("CNCLD") or word == "Removed" else None
    return ending(MOAB, code.removeprefix("CNCLD").strip("()"), deleted, used, walltime)


def checkjob_attributes(text: str) -> Fields:
    """Under the names that `showq` has for them. Its dates have no year, and are left out."""
    return {name: match[1] for name, pattern in _IN_CHECKJOB.items() if (match := pattern.search(text))}


def checkjob_lines(text: str) -> Fields:
    return {label: value for label, value in reversed(_LINE.findall(text)) if not label.startswith("Env")}


def checkjob_paths(lines: Fields, home: str) -> dict[str, str]:
    """The folder and the logs, which may be written `host:/path`, `- (host:/path)` or `$HOME/path`."""
    paths = {}
    for name, label in (("workdir", "IWD"), ("stdout", "OutputFile"), ("stderr", "ErrorFile")):
        written = lines.get(label, "").replace("$HOME", home)
        inner = re.search(r"(?:^|\s)\((.*)\)$", written)
        match = re.fullmatch(r"(?:[\w.-]+:)?(/[^$%]*)", inner[1] if inner else written)
        if match:
            paths[name] = match[1]
    return paths
