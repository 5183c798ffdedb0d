"""Log files with dates, and the jobs that wrote them."""

import os
from datetime import datetime, timedelta, timezone

from tests.support.fake import job


def ago(**span):
    return datetime.now(timezone.utc).replace(microsecond=0) - timedelta(**span)


def write_log(path, text, modified):
    path.write_text(text)
    os.utime(path, (modified.timestamp(), modified.timestamp()))
    return path


def writer_of(path, job_id, ended, state="completed", ran=timedelta(minutes=1), **fields):
    """A job whose stdout and stderr are that file. For one that is still running, `ended` is the present."""
    times = {"started": ended - ran, "ended": None if state == "running" else ended}
    return job(
        job_id, state, **{"stdout": str(path), "stderr": str(path), "workdir": str(path.parent), **times, **fields}
    )
