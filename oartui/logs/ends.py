"""The last few thousand bytes of a job's logs, as plain lines to reason about."""

import re

from oartui.model.errors import OartuiError
from oartui.model.job import Job, LogEnd
from oartui.model.text import decode, one_line
from oartui.transport.base import Transport

END_BYTES = 16 << 10
# What a shell prints about a script with CRLF line ends holds the CR itself.
_QUOTED_CR = re.compile(r"\r(?=[:'’\"])")


def read_end(transport: Transport, path: str | None) -> LogEnd | None:
    """None if it cannot be read, for whatever reason: the log pane tells why."""
    if path is None:
        return None
    try:
        info = transport.stat(path)
        if info.kind != "file":
            return None
        start = max(info.size - END_BYTES, 0)
        text = decode(transport.read(path, start, info.size - start)) if info.size else ""
    except (OSError, OartuiError):
        return None
    pieces = re.split(r"[\r\n]", _QUOTED_CR.sub("^M", text))
    lines = (one_line(piece[-1000:]).strip() for piece in (pieces[1:] or pieces if start else pieces))
    return LogEnd(tuple(line for line in lines if line), info.modified, is_whole=start == 0)


def read_ends(transport: Transport, job: Job) -> tuple[LogEnd | None, LogEnd | None]:
    """Of stdout and stderr: the same object if they are one file."""
    stdout = read_end(transport, job.stdout)
    return stdout, stdout if job.stderr == job.stdout else read_end(transport, job.stderr)
