"""How queries are run, so that their replies can be read."""

from oartui.transport.base import Reply

# OAR 3 colours piped JSON if FORCE_COLOR is set, and wraps text at COLUMNS.
QUERY_ENV = {"TZ": "UTC", "LC_ALL": None, "FORCE_COLOR": None, "TTY_COMPATIBLE": None, "COLUMNS": "1000"}


def stdout_of(reply: Reply) -> str:
    if reply.status != 0:
        raise reply.failure()
    return reply.stdout
