"""What tells one job from another."""

from datetime import datetime
from typing import NamedTuple


class JobKey(NamedTuple):
    """A job among those of all clusters. The cursor, the marks, the caches and the actions hold these.

    The submission time is no part of it: some listings lack that, and a requeue changes it.
    """

    cluster: str
    """The name of the cluster's profile in the settings, or else its host."""
    id: str


def is_same_submission(one: datetime | None, other: datetime | None, leeway: float = 0) -> bool:
    """Whether two reports under one id are of one job, since schedulers reuse ids.

    `leeway` is in seconds, for a time that we took ourselves. A time that is not known contradicts nothing.
    """
    if one is None or other is None:
        return True
    return abs((one - other).total_seconds()) <= leeway
