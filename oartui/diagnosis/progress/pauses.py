"""How long a log usually pauses, so that a longer silence can be flagged."""

from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

from oartui.diagnosis.lines import shape_of, time_of_day
from oartui.model.job import LogEnd

_LEAST_LINES = 5
_LEAST_ACTIVE_SECONDS = 20
_BLOCK = 4096
_DAY = 86400


def usual_pause(logs: Sequence[LogEnd], started: float | None) -> float | None:
    """The longest known pause of the most active log, in seconds. None if no log is written regularly."""
    return min(filter(None, (_pause_of(log, started) for log in logs)), default=None)


def _pause_of(log: LogEnd, started: float | None) -> float | None:
    shapes = Counter(map(shape_of, log.lines))
    shape, count = max(shapes.items(), key=lambda item: item[1], default=("", 0))
    is_in_its_loop = shape in map(shape_of, log.lines[-5:])
    if count < _LEAST_LINES or not is_in_its_loop:
        return None
    active = log.modified - (started or log.modified)
    if log.size % _BLOCK == 0 or (log.is_cut_off and log.size > _BLOCK and "%" not in log.lines[-1]):
        return active / max(log.size // (2 * _BLOCK), 1) if active >= _LEAST_ACTIVE_SECONDS else None
    stamps = [stamp for stamp in map(time_of_day, log.lines) if stamp is not None]
    gaps = [gap for stamp, later in pairwise(stamps) if (gap := (later - stamp) % _DAY) < _DAY - 60]
    if len(stamps) >= _LEAST_LINES and sum(gaps) >= _LEAST_ACTIVE_SECONDS:
        return max(gaps)
    in_all = count if log.is_whole else count * log.size / sum(map(len, log.lines))
    return active / in_all if active >= _LEAST_ACTIVE_SECONDS else None
