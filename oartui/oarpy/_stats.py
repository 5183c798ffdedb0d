"""A job's record under the keys of OAR 2.5, whichever version gave it."""

from datetime import timedelta
from typing import Any

from oartui.model.job import Job
from oartui.oarpy import timeutils
from oartui.schedulers.oar.records.asked import types_of
from oartui.schedulers.oar.records.fields import Record

_TEXTS = {
    "command": (), "cpuset_name": (), "name": (), "project": (), "properties": (), "queue": ("queue_name",),
    "reservation": (), "state": (), "stderr_file": (), "stdout_file": (), "jobType": ("type",),
    "launchingDirectory": ("launching_directory",), "owner": ("user",), "job_user": ("owner", "user"),
}  # fmt: skip


def stats_of(job: Job) -> dict[str, Any]:
    record = Record(dict(job.raw or {}))

    def date(*names: str) -> object:
        moment = record.time(*names)
        return timeutils.astimezone(moment, timeutils.tzlocal) if moment else 0

    planned = job.expected_start and timeutils.astimezone(job.expected_start, timeutils.tzlocal)
    is_forecast = "start_time" in record.fields and job.started is None  # OAR 3 keeps its forecast there
    seconds = record.number("walltime")
    return {
        **{key: record.fields[key] for key in ("reserved_resources",) if key in record.fields},
        **{key: record.text(key, *others) for key, others in _TEXTS.items()},
        **{key: record.text(key) or "" for key in ("initial_request", "message", "wanted_resources")},
        **{key: record.number(key) for key in ("array_id", "array_index", "exit_code", "resubmit_job_id")},
        "Job_Id": int(job.id),
        "assigned_network_address": list(job.hosts),
        "assigned_resources": [int(word) for word in record.words("assigned_resources") if word.isdigit()],
        "dependencies": [int(job_id) for job_id in job.depends_on if job_id.isdigit()],
        "events": record.items("events"),
        "types": list(types_of(record)),
        "submissionTime": date("submissionTime", "submission_time"),
        "scheduledStart": date("scheduledStart", "scheduled_start") or planned,
        "startTime": 0 if is_forecast else date("startTime", "start_time"),
        "stopTime": date("stopTime", "stop_time"),
        "walltime": timedelta(seconds=seconds) if seconds else job.walltime,
    }
