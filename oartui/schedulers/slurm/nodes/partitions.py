"""The partitions, and what they allow."""

import re
from collections.abc import Iterable, Mapping
from datetime import timedelta
from typing import NamedTuple

from oartui.schedulers.common.values import whole_number
from oartui.schedulers.slurm.values import duration

PARTITIONS_COMMAND = ("scontrol", "-o", "show", "partition")


class Partition(NamedTuple):
    is_default: bool
    is_up: bool
    longest: timedelta | None
    default_time: timedelta | None
    tier: int
    gives_way: bool
    is_exclusive: bool
    memory_per_core: str
    qos: str


def parse_partitions(text: str) -> dict[str, Partition]:
    found = {}
    for line in text.splitlines():
        told = dict(re.findall(r"(\w+)=(\S*)", line))
        if name := told.get("PartitionName"):
            found[name] = Partition(
                is_default=told.get("Default") == "YES",
                is_up=told.get("State") == "UP",
                longest=duration(told.get("MaxTime", "")),
                default_time=duration(told.get("DefaultTime", "")),
                tier=whole_number(told.get("PriorityTier")) or 1,
                gives_way=told.get("PreemptMode", "OFF") != "OFF",
                is_exclusive=told.get("OverSubscribe") == "EXCLUSIVE",
                memory_per_core=told.get("DefMemPerCPU", ""),
                qos=told.get("QoS", ""),
            )
    return found


def chosen_names(partitions: Mapping[str, Partition], option: str | None) -> list[str]:
    """The partitions that a value of --partition names, or else the default one."""
    return option.split(",") if option else [name for name, each in partitions.items() if each.is_default]


def exceeded_time(partitions: Iterable[Partition], walltime: timedelta | None) -> timedelta | None:
    """The longest of the partitions' time limits, if the walltime is too long for every one of them."""
    longest = max((partition.longest or timedelta.max for partition in partitions), default=timedelta.max)
    return longest if walltime and walltime > longest else None
