"""oartui's own OAR code, with failures as the `RuntimeError`s that programs for oarpy expect."""

import errno
import logging
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache

from oartui.cluster.cluster import Cluster
from oartui.cluster.connect import connect
from oartui.model.errors import OartuiError
from oartui.model.text import shell_line
from oartui.schedulers.oar.scheduler import Oar
from oartui.transport.base import Reply

logger = logging.getLogger("oarpy")
OPERATORS = ("=", "!=", "<>", "<", "<=", ">", ">=", "LIKE", "NOT LIKE")


@cache
def cluster() -> Cluster:
    return connect("oar")


def scheduler() -> Oar:
    oar = cluster().scheduler
    assert isinstance(oar, Oar)
    return oar


def failure(message: str) -> RuntimeError:
    logger.error(message)
    return RuntimeError(message)


def status_name(status: int) -> str:
    """Name an exit status as if it were an errno, as oarpy does. Our messages add the real cause after it."""
    return errno.errorcode.get(status, "unknown")


@contextmanager
def failing_as(opening: str, job_id: object = None) -> Iterator[None]:
    try:
        yield
    except OartuiError as error:
        exited = re.search(r"\(exit ([0-9]+)\)", str(error))
        status = int(exited[1]) if exited else 1
        name = status_name(status)
        about = f"Error={status}:{name}" if job_id is None else f"Jobid={job_id},Error={status},{name}"
        raise failure(f"{opening} ({about})\n{error}") from error


def change(argv: Sequence[str]) -> Reply:
    cluster().check_writable()
    scheduler().oarstat.check_before_a_change()
    logger.debug(shell_line(argv))
    reply = cluster().transport.run(argv, changes=True)
    logger.debug(reply.stdout + reply.stderr)
    return reply


def checked_test(name: str, test: object) -> tuple[str, object]:
    """Check that `test` is a pair of a known operator and a safe value, since both go into SQL."""
    if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name):
        raise ValueError(f"{name!r} is not the name of a column or a property")
    if not isinstance(test, tuple | list) or len(test) != 2:
        raise ValueError(f"{name} must be a pair (operator, value), not {test!r}")
    operator = str(test[0]).strip()
    value = test[1]
    if operator.upper() not in OPERATORS:
        raise ValueError(f"the operator of {name} must be one of {', '.join(OPERATORS)}, not {test[0]!r}")
    if re.search(r"[\\\0]", str(value)):  # PostgreSQL and MySQL escape these differently
        raise ValueError(f"the value of {name} cannot hold a backslash")
    return operator, value


def sql_test(name: str, test: object) -> str:
    operator, value = checked_test(name, test)
    text = str(value).replace("'", "''")
    if operator[0].isalpha():
        return f"{name} {operator} '{text}'"
    return f"{name}{operator}'{text}'"
