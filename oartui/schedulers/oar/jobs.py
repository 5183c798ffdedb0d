"""From the full record of a job, in any version's spelling, to a `Job`."""

import json
import posixpath
import re
from collections.abc import Collection, Mapping
from datetime import datetime, timedelta
from functools import lru_cache
from typing import Any

from oartui.model.errors import ParseError
from oartui.model.exits import split_wait_status
from oartui.model.job import WAITING, Event, Job, State
from oartui.model.text import excerpt
from oartui.model.times import from_epoch
from oartui.schedulers.interface import Listing
from oartui.schedulers.oar.records.full_text import epoch
from oartui.schedulers.oar.states import ENDED, UNFINISHED, deleter, ending
from oartui.schedulers.oar.values import resources
from oartui.schedulers.oar.values.messages import parse_message
from oartui.schedulers.oar.values.task_number import as_typed, task_number

_ID = re.compile(r"[1-9][0-9]{0,17}")
_RESUBMITTED = re.compile(r"(?:=>|new id =) ?([0-9]+)")
_ASKED_RESOURCES = re.compile(r"(?:^| )(?:-l ?|--resource[ =])((?:\{[^}]*\}|, *walltime|[^\s;])+)")
_ASKED_DEPENDENCY = re.compile(r"(?:^| )(?:-a ?|--(?:anterior|after)[ =])([0-9]+)\b")
_ASKED_TYPE = re.compile(r"(?:^| )(?:-t ?|--type[ =])([^\s;]+)")


def parse_json_map(text: str) -> dict[str, Any]:
    """A JSON object keyed by job id. OAR 2 prints nothing for an empty one."""
    if not text.strip():
        return {}
    start = 0 if text.startswith("{") else text.find("\n{") + 1  # some sites print a notice first
    try:
        found = json.loads(text[start:])
    except (ValueError, RecursionError):
        if text[start:].startswith("{") and not text.endswith("\n}\n"):
            raise ParseError("The reply of oarstat was cut short.") from None
        found = None
    if not isinstance(found, dict) or not all(map(_ID.fullmatch, found)):
        raise ParseError(f"Cannot understand oarstat: expected jobs in JSON, got {excerpt(text)}.")
    return found


@lru_cache(maxsize=2048)
def _shared(text: str) -> str:
    """One copy of the values that many jobs have in common."""
    return text


class Record:
    """Typed access to a record. A value of the wrong type raises `ValueError`."""

    def __init__(self, fields: object) -> None:
        if not isinstance(fields, dict):
            raise ValueError("it is not a set of fields")
        self.fields: Mapping[str, Any] = fields

    def _first(self, names: tuple[str, ...]) -> object:
        for name in names:
            if (value := self.fields.get(name)) is not None and value != "":
                return value
        return None

    def text(self, *names: str) -> str | None:
        value = self._first(names)
        if isinstance(value, dict | list):
            raise ValueError(f"{names[0]} is not text")
        return None if value is None else _shared(str(value))

    def number(self, *names: str) -> int | None:
        text = self.text(*names)
        if text is not None and not re.fullmatch(r"-?[0-9]{1,11}", text):
            raise ValueError(f"{names[0]} is {excerpt(text)}, not a number")
        return None if text is None else int(text)

    def time(self, *names: str) -> datetime | None:
        value = self._first(names)
        seconds = epoch(value) if isinstance(value, str) and ":" in value else self.number(*names)
        return from_epoch(seconds) if seconds and seconds > 0 else None

    def items(self, name: str) -> list[Any]:
        value = self.fields.get(name) or []
        if not isinstance(value, list):
            raise ValueError(f"{name} is not a list")
        return value

    def words(self, name: str) -> tuple[str, ...]:
        return tuple(_shared(str(item)) for item in self.items(name) if item not in (None, ""))

    def asked(self, option: re.Pattern[str]) -> tuple[str, ...]:
        """An option's values in `initial_request`, leaving out the job's own command."""
        request = self.text("initial_request") or ""
        return tuple(option.findall("".join(request.rsplit(self.text("command") or "\0", 1))))


def unconfirmed_arrays(records: Mapping[str, Any]) -> tuple[set[str], set[str]]:
    """The array ids known to have several tasks, and those that may. Every job has one, siblings or not."""
    known, possible = set(), set()
    for fields in records.values():
        if isinstance(fields, dict) and _ID.fullmatch(array_id := str(fields.get("array_id"))):
            if str(fields.get("array_index")) != "1":
                known.add(array_id)
            elif "--array" in str(fields.get("initial_request") or "--array"):  # hidden for other users
                possible.add(array_id)
    return known, possible - known


def jobs_from_records(
    records: Mapping[str, Any],
    arrays: Collection[str] = (),
    *,
    gpu_is_flag: bool = False,
    detailed: bool = True,
) -> Listing:
    """`arrays` are the array ids that have several tasks. With `gpu_is_flag`, `gpu=1` is no count of GPUs."""
    listing = Listing()
    for job_id, fields in records.items():
        try:
            record = Record(fields)
            listing.jobs.append(_job(job_id, record, arrays, gpu_is_flag) if detailed else _brief(job_id, record))
        except ValueError as error:
            listing.warnings.append(f"Cannot read OAR's record of job {job_id}: {error}.")
            listing.unreadable.add(job_id)
    return listing


def _native_state(record: Record) -> str:
    native_state = record.text("state")
    if native_state is None:
        raise ValueError("it has no state")
    return native_state


def _brief(job_id: str, record: Record) -> Job:
    native_state = _native_state(record)
    return Job(
        job_id,
        UNFINISHED.get(native_state, State.UNKNOWN),
        native_state,
        name=record.text("name"),
        user=record.text("user"),
        queue=record.text("queue_name"),
        array_id=record.text("array_id"),
        submitted=record.time("submission_time"),
        detailed=False,
        left_queue=native_state in ENDED,
    )


def _job(job_id: str, record: Record, arrays: Collection[str], gpu_is_flag: bool) -> Job:
    native_state = _native_state(record)
    is_over = native_state in ENDED
    state = UNFINISHED.get(native_state, State.UNKNOWN)
    message = parse_message(record.text("message") or "")
    events = tuple(_event(Record(event)) for event in record.items("events"))
    hosts = record.words("assigned_network_address")
    start, stop = record.time("startTime", "start_time"), record.time("stopTime", "stop_time")
    status = record.number("exit_code")
    exit_code, signal = (None, None) if status is None or status < 0 or not is_over else split_wait_status(status)
    # A waiting job's start time is a forecast, and stays in the record if the job is deleted.
    has_run = state not in WAITING and (not is_over or bool(hosts) or status is not None)
    forecast = record.time("scheduledStart", "scheduled_start") or start if state is State.PENDING else None
    if is_over:
        state, reason = ending(native_state, exit_code, signal, events, stop, message.remark)
    else:
        reason = _why_not_over(native_state, record, events, message.remark, forecast)

    alternatives = alternatives_of(record)
    wanted = alternatives[0] if len(alternatives) == 1 else resources.Wanted()
    seconds = record.number("walltime")
    workdir = record.text("launchingDirectory", "launching_directory")
    command = record.text("command")
    interactive = record.text("jobType", "type") == "INTERACTIVE"
    keeps_dependencies = "dependencies" in record.fields and not is_over
    in_array = record.text("array_id") in arrays
    return Job(
        job_id,
        state,
        native_state,
        reason=reason,
        name=record.text("name"),
        user=record.text("owner", "user", "job_user"),
        queue=record.text("queue", "queue_name"),
        project=record.text("project"),
        command=command and as_typed(command),
        workdir=workdir,
        stdout=None if interactive and not command else _log_path(record.text("stdout_file"), workdir, job_id),
        stderr=None if interactive and not command else _log_path(record.text("stderr_file"), workdir, job_id),
        array_id=record.text("array_id") if in_array else None,
        array_index=task_number(command, record.number("array_index")) if in_array else None,
        depends_on=record.words("dependencies") or (() if keeps_dependencies else record.asked(_ASKED_DEPENDENCY)),
        submitted=record.time("submissionTime", "submission_time"),
        started=start if has_run else None,
        ended=(stop or _last_sign_of_life(events)) if is_over else None,
        expected_start=forecast,
        walltime=timedelta(seconds=seconds) if seconds else wanted.walltime or message.walltime,
        hosts=hosts,
        node_count=len(hosts) or wanted.total(resources.NODE_LEVELS),
        total_cores=len(record.items("assigned_resources")) or wanted.total(("core",)) or message.cores,
        total_gpus=None if gpu_is_flag else wanted.gpus(),
        exit_code=exit_code,
        signal=signal,
        raw=record.fields,
        left_queue=is_over,
        interactive=interactive and not command,
        requested=_shared(" or ".join(filter(None, (request.readable() for request in alternatives)))) or None,
        facts=_facts(record),
        events=events,
        successor=_successor(events),
    )


def _event(record: Record) -> Event:
    return Event(record.time("date"), record.text("type") or "", record.text("description") or "")


def alternatives_of(record: Record) -> list[resources.Wanted]:
    if wanted := record.text("wanted_resources"):
        return list(dict.fromkeys(resources.parse_wanted_resources(wanted)))
    asked = [resources.parse_request(request) for request in record.asked(_ASKED_RESOURCES)]
    return list(dict.fromkeys(request for request in asked if request)) if all(asked) else []


def _why_not_over(
    native_state: str,
    record: Record,
    events: tuple[Event, ...],
    remark: str | None,
    forecast: datetime | None,
) -> str | None:
    if any(deleter(event) for event in events):
        return "being stopped"
    if native_state in ("toLaunch", "Launching"):
        return "starting"
    if native_state == "Hold":
        return "held"
    if UNFINISHED.get(native_state) is not State.PENDING:
        return None
    if record.text("reservation") not in (None, "None"):
        return "waits for its reservation"
    return remark or ("waits for resources" if forecast else "not planned yet")


def _log_path(path: str | None, workdir: str | None, job_id: str) -> str | None:
    if path is None or not (workdir or posixpath.isabs(path)):
        return None
    return posixpath.join(workdir or "", path.replace("%jobid%", job_id).removeprefix("./"))


def _last_sign_of_life(events: tuple[Event, ...]) -> datetime | None:
    """A job that never ran has no stop time."""
    return max((event.time for event in events if event.time), default=None)


def _successor(events: tuple[Event, ...]) -> str | None:
    for event in events:
        if event.kind == "RESUBMIT_JOB_AUTOMATICALLY" and (match := _RESUBMITTED.search(event.text)):
            return match[1]
    return None


def types_of(record: Record) -> tuple[str, ...]:
    return record.words("types") or record.asked(_ASKED_TYPE)


def _facts(record: Record) -> tuple[tuple[str, str], ...]:
    original = record.number("resubmit_job_id")
    facts = {
        "Types": ", ".join(types_of(record)),
        "Rerun of": str(original) if original else "",
    }
    return tuple((label, value) for label, value in facts.items() if value)
