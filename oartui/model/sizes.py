"""Amounts of memory as text. Each scheduler brings its own units."""

import re
from collections.abc import Mapping
from decimal import Decimal

KIB = 1 << 10
MIB = 1 << 20
GIB = 1 << 30
TIB = 1 << 40
PIB = 1 << 50

_SIZE = re.compile(r"([0-9]{1,18}(?:\.[0-9]{0,18})?)([A-Za-z]{0,3})")


def parse_size(text: str, units: Mapping[str, int]) -> int | None:
    """Read a size such as `4G` as bytes. `units` maps each suffix, case-sensitively; "" allows a bare number."""
    match = _SIZE.fullmatch(text)
    if match is None or match[2] not in units:
        return None
    return round(Decimal(match[1]) * units[match[2]])


def size_text(size: int, units: Mapping[str, int]) -> str:
    """Write a size in the largest unit that divides it, or else rounded up to the smallest unit."""
    smallest = min(units, key=units.__getitem__)
    whole = [suffix for suffix, unit in units.items() if size % unit == 0]
    suffix = max(whole, key=units.__getitem__, default=smallest)
    return f"{-(-size // units[suffix])}{suffix}"
