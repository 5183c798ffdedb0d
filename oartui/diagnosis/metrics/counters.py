"""Telling counters, such as `step` and `epoch`, from results."""

import re

_COUNTER = re.compile(r"(?i)(?:global[_ ]?|train/|trainer/)?(?:step|iter|iteration|it|epoch|update|episode|round)s?")


def is_counter(name: str) -> bool:
    """Whether a metric only says how far the run is."""
    return _COUNTER.fullmatch(name) is not None
