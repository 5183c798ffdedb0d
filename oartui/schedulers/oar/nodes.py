"""Hosts from `oarnodes`, which reports each core, and the plan from `oarstat --gantt`."""

import json
import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from datetime import timedelta
from typing import Any

from oartui.model.errors import ParseError
from oartui.model.node import Booking, Node, NodeState, state_by_use
from oartui.model.text import excerpt
from oartui.model.wording import counted
from oartui.schedulers.interface import NodeListing
from oartui.schedulers.oar.jobs import Record
from oartui.schedulers.oar.site import MEMORY_PER_CORE, MEMORY_PER_NODE
from oartui.schedulers.oar.states import ENDED
from oartui.schedulers.oar.values.resources import GPU_LEVELS
from oartui.settings.values import OarSettings

Resource = Mapping[str, Any]

_KINDS = ("cluster", "nodemodel", "gpu_model", "gpumodel", "cpumodel")
_BOOKKEEPING = re.compile(
    r"(resource_)?id|network_address|host|cpuset|cpu|core|jobs|type|state(_num)?|next_\w+|last_\w+|finaud_decision"
    r"|scheduler_priority|suspended_jobs|expiry_date|available_upto"
)
_UP, _ASLEEP, _DRAINED = "up", "asleep", "drained"


def _json(text: str, program: str) -> Any:
    try:
        return json.loads(text) if text.strip() else {}
    except (ValueError, RecursionError):
        raise ParseError(f"Cannot understand {program}: expected JSON, got {excerpt(text)}.") from None


def parse_resources(text: str) -> list[Resource]:
    """OAR 2 prints a map, and OAR 3 a list."""
    found = _json(text, "oarnodes")
    items = list(found.values()) if isinstance(found, dict) else found
    if not isinstance(items, list):
        raise ParseError(f"Cannot understand oarnodes: expected resources, got {excerpt(text)}.")
    return [item if isinstance(item, dict) else {} for item in items]


def parse_resources_text(text: str) -> list[Resource]:
    """Where Perl lacks its JSON module."""
    resources: list[dict[str, str]] = []
    for name, value in re.findall(r"^(\w+) ?: ?(.*)$", text, re.MULTILINE):
        if name == "network_address":
            resources.append({})
        if resources:
            resources[-1].update(
                re.findall(r"(?:^|, )(\w+)=([^,]*)", value) if name == "properties" else [(name, value)]
            )
    if text.strip() and not resources:
        raise ParseError(f"Cannot understand oarnodes: expected resources, got {excerpt(text)}.")
    return list(resources)


def nodes_from(resources: Iterable[Resource], now: float, chosen: OarSettings) -> NodeListing:
    """`chosen` are the settings that say how the site spells GPUs and memory."""
    listing = NodeListing()
    hosts: dict[str, list[Resource]] = {}
    for resource in resources:
        if "state" not in resource:
            listing.warnings.append("Cannot read a resource of oarnodes: it has no state.")
        elif resource.get("network_address") and resource.get("type", "default") == "default":
            hosts.setdefault(str(resource["network_address"]), []).append(resource)
    listing.nodes = [_node(name, cores, now, chosen) for name, cores in hosts.items()]
    return listing


def _number(value: object) -> int | None:
    return int(str(value)) if re.fullmatch(r"[0-9]{1,18}", str(value)) else None


def _condition(core: Resource, now: float) -> str:
    state = str(core["state"]).partition(" ")[0]
    is_asleep = state == "Standby" or (state == "Absent" and (_number(core.get("available_upto")) or 0) >= now)
    if state != "Alive" and not is_asleep:
        return state.lower()
    return _DRAINED if core.get("drain") == "YES" else _ASLEEP if is_asleep else _UP


def _node(name: str, cores: list[Resource], now: float, chosen: OarSettings) -> Node:
    conditions = [_condition(core, now) for core in cores]
    counts = Counter(conditions)
    used = [core for core in cores if core.get("jobs")]
    free = sum(
        condition in (_UP, _ASLEEP) and not core.get("jobs") for core, condition in zip(cores, conditions, strict=True)
    )
    if counts[_UP]:
        state = state_by_use(len(used), len(used) + free)
    elif counts[_ASLEEP] or counts[_DRAINED]:
        state = NodeState.ASLEEP if counts[_ASLEEP] else NodeState.DRAINED
    else:
        state = NodeState.DOWN if set(counts) <= {"dead", "suspected", "absent"} else NodeState.UNKNOWN
    faults = [
        condition if count == len(cores) else f"{counted(count, 'core')} {condition}"
        for condition, count in counts.items()
        if condition not in (_UP, _ASLEEP)
    ]
    first = cores[0]
    comment = next((str(c["comment"]) for c in cores if faults and c.get("comment") not in (None, "", "OK")), None)
    levels = [chosen.gpu_level] if chosen.gpu_level else GPU_LEVELS
    level = next((level for level in levels if level in first and first[level] not in ("YES", "NO")), None)
    gpus, busy_gpus = ({str(c.get(level or "")) for c in some} - {"None", "", "-1"} for some in (cores, used))
    kind = next(
        (str(first[key]) for key in _KINDS if first.get(key)), "with GPU" if gpus or first.get("gpu") == "YES" else ""
    )
    return Node(
        name,
        state,
        total_cores=len(cores),
        used_cores=len(used),
        total_gpus=len(gpus) if level else None,
        used_gpus=len(busy_gpus) if level else None,
        total_memory=_memory(cores, chosen.memory_property),
        jobs=tuple(dict.fromkeys(i for core in used for i in re.findall(r"[0-9]+", str(core["jobs"])))),
        reason=", ".join(faults) + (f": {comment}" if comment else "") or None,
        free_cores=free,
        groups=(kind,) if kind else (),
        facts=tuple(
            (key, str(value))
            for key, value in sorted(first.items())
            if value not in (None, "") and not _BOOKKEEPING.fullmatch(key)
        ),
    )


def _memory(cores: list[Resource], chosen: str | None) -> int | None:
    for name in [chosen] if chosen else (*MEMORY_PER_NODE, *MEMORY_PER_CORE):
        if megabytes := _number(cores[0].get(name)):
            return (megabytes * (len(cores) if "core" in name else 1)) << 20
    return None


def parse_plan(text: str, reservations: Collection[str]) -> list[Booking]:
    found = _json(text, "oarstat")
    jobs = found.get("jobs") or {} if isinstance(found, dict) else None
    if not isinstance(jobs, dict):
        raise ParseError(f"Cannot understand oarstat: expected a plan, got {excerpt(text)}.")
    bookings = []
    for job_id, fields in jobs.items():
        with suppress(ValueError):  # the table of jobs warns of a record that cannot be read
            record = Record(fields)
            state, start, walltime = record.text("state"), record.time("start_time"), record.number("walltime")
            if start and state not in (*ENDED, "Hold"):
                bookings.append(
                    Booking(
                        job_id,
                        tuple(dict.fromkeys(record.words("network_address"))),
                        start,
                        start + timedelta(seconds=walltime) if walltime else record.time("stop_time"),
                        record.text("user"),
                        record.text("job_name"),
                        is_running=state not in ("Waiting", "toAckReservation"),
                        is_reservation=job_id in reservations,
                    )
                )
    return bookings
