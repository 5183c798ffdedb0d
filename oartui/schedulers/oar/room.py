"""When OAR would start a request, from its resources and its plan. Each core of a host is one bit."""

import math
import re
import time
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from functools import cache, reduce
from operator import or_
from typing import Any, NamedTuple

from more_itertools import map_reduce

from oartui.model.errors import InputError
from oartui.model.job import STARTED, Job, State
from oartui.model.slot import Slot
from oartui.model.spec import Plan
from oartui.model.times import from_epoch
from oartui.model.wording import counted
from oartui.schedulers.common.room import Found, Hold, Room, earliest
from oartui.schedulers.oar.nodes import GPU_MODELS, Resource, is_usable
from oartui.schedulers.oar.records.asked import BEST_EFFORT, alternatives_of
from oartui.schedulers.oar.records.fields import Record
from oartui.schedulers.oar.records.plan import PlannedJob
from oartui.schedulers.oar.values.resources import NODE_LEVELS, Group, Levels, Wanted, parse_request

USUAL_WALLTIME = timedelta(hours=2)
_GAP_SECONDS = 2
_MODEL_TEST = re.compile(rf"\b({'|'.join(GPU_MODELS)}) *= *'([^']*)'")
_MOST_CONDITIONS = 12
_ABOVE_HOSTS = ("switch", "cluster")
_ANY_CORE = Group(None, (("resource_id", "1"),))
_CANNOT_TELL = "oartui cannot estimate a request of this shape"


class Taken(NamedTuple):
    """What a running or planned job has."""

    id: str
    start: float
    end: float
    resources: Sequence[str]
    is_best_effort: bool


def taken_by(planned: PlannedJob) -> Taken:
    booking = planned.booking
    end = booking.end or booking.start
    return Taken(booking.id, booking.start.timestamp(), end.timestamp(), planned.resources, booking.is_preemptible)


def _id_of(resource: Resource) -> str:
    return str(resource.get("resource_id", resource.get("id")))


class OarRoom(Room):
    def __init__(
        self, resources: Iterable[Resource], matching: Callable[[str], Iterable[Resource]], now: datetime
    ) -> None:
        """`matching` has OAR itself apply an SQL condition."""
        own = [each for each in resources if each.get("network_address") and each.get("type", "default") == "default"]
        own.sort(key=lambda each: (str(each["network_address"]), int(_id_of(each))))
        self._hosts = dict(map_reduce(own, lambda each: str(each["network_address"])))
        self._bits = {
            _id_of(core): (host, 1 << n) for host, cores in self._hosts.items() for n, core in enumerate(cores)
        }
        self._matching = cache(lambda condition: {_id_of(each) for each in matching(condition)})
        self._now = now.timestamp()
        self._holds: dict[bool, dict[str, list[Hold[int]]]] = {False: {}, True: {}}
        """By host, for ordinary jobs and for best-effort ones."""
        self._shapes: dict[tuple[str, Levels], dict[str, _Shape]] = {}
        self._usable = {_id_of(core) for core in own if is_usable(core, time.time())}
        self.is_exact = True

    def take(self, taken: Taken) -> None:
        masks: dict[str, int] = {}
        for host, bit in filter(None, map(self._bits.get, taken.resources)):
            masks[host] = masks.get(host, 0) | bit
        for host, mask in masks.items():
            self._hold(host, (taken.start, max(taken.end, self._now) + _GAP_SECONDS, mask), taken.is_best_effort)

    def _hold(self, host: str, hold: Hold[int], is_best_effort: bool) -> None:
        for holds in (self._holds[True],) if is_best_effort else self._holds.values():
            holds.setdefault(host, []).append(hold)

    def take_without_a_plan(self, jobs: Iterable[Job]) -> None:
        """OAR then tells when a waiting job is to start, but not where. It takes the first cores that are free."""
        for job in sorted(jobs, key=lambda job: (job.state not in STARTED, not job.is_reservation, int(job.id))):
            record = Record(dict(job.raw or {}))
            start = job.started or job.expected_start
            if job.state is State.HELD or job.finished or not job.walltime or start is None:
                continue
            begin = start.timestamp()
            end = begin + job.walltime.total_seconds()
            if job.state in STARTED:
                ids = [str(number) for number in record.items("assigned_resources")]
                self.take(Taken(job.id, begin, end, ids, bool(job.preemptible)))
                continue
            self.is_exact = False
            for group in (alternatives_of(record) or [Wanted()])[0].groups if not job.preemptible else ():
                is_known = self._matching.cache_info().currsize < _MOST_CONDITIONS
                self._place(group.as_asked(), (record.text("properties") or "") if is_known else "", begin, end)

    def _place(self, group: Group, condition: str, start: float, end: float) -> None:
        if not all(count.isdigit() for _, count in group.levels):
            return
        shapes = self._shapes_for(group, condition)
        found = self._search(shapes, group, end - start, max(start, self._now), is_best_effort=False)
        for host, share in found.shares.items() if found else ():
            holds = self._holds[False].get(host, ())
            busy = reduce(or_, (mask for begins, ends, mask in holds if begins < end and ends > start), 0)
            self._hold(host, (start, end + _GAP_SECONDS, shapes[host].first_free(busy, share)), False)

    def slot(self, plan: Plan) -> Slot:
        queue = _values(plan, "-q")[-1:] or ["default"]
        types = _values(plan, "-t")
        is_best_effort = BEST_EFFORT in (*types, *queue)
        tests = [*_values(plan, "-p"), *(f"{kind} = 'YES'" for kind in ("deploy",) if kind in types)]
        tests += ["besteffort = 'YES'"] if is_best_effort else []
        condition = " AND ".join(f"({test})" for test in tests)
        alternatives = [parse_request(text) for text in _values(plan, "-l")] or [Wanted()]
        slots = [self._slot(wanted, condition, is_best_effort) for wanted in alternatives]
        best = min(slots, key=lambda each: each.start.timestamp() + _seconds(each) if each.start else math.inf)
        is_plain = not set(types) - {BEST_EFFORT, "idempotent", "deploy"}  # a site's own types bring rules of their own
        return replace(best, queue=BEST_EFFORT if is_best_effort else queue[0], certain=best.certain and is_plain)

    def _slot(self, wanted: Wanted | None, condition: str, is_best_effort: bool) -> Slot:
        if wanted is None:
            raise InputError("Cannot read the resources after -l.", "options")
        group = wanted.groups[0] if wanted.groups and wanted.groups[0].levels else _ANY_CORE
        names = [name for name, _ in group.levels]
        is_countable = all(count.isdigit() for _, count in group.levels)
        if len(wanted.groups) > 1 or not is_countable or set(names[1:]) & set(NODE_LEVELS) or names[0] in _ABOVE_HOSTS:
            return Slot(why=_CANNOT_TELL)
        nodes = group.total(NODE_LEVELS)
        cores = group.total(("core",))
        gpus = wanted.gpus()
        walltime = wanted.walltime or USUAL_WALLTIME
        asked = Slot(
            walltime=walltime,
            nodes=nodes,
            cores=nodes and cores and cores // nodes,
            gpus=nodes and gpus and gpus // nodes,
        )
        shapes = self._shapes_for(group, condition)
        found = self._search(shapes, group, walltime.total_seconds(), self._now, is_best_effort)
        if found is None:
            have = sum(shape.units(()) for shape in shapes.values())
            why = f"{Wanted((group,)).readable()} needs {group.levels[0][1]}, and {have} such are up"
            if not have and (most := max(map(len, self._hosts.values()), default=0)) < (asked.cores or 0):
                why = f"no node has {counted(asked.cores or 0, 'core')}; ask for {most} at most"
            return replace(asked, why=why, is_impossible=True)
        is_now = found.start <= self._now
        is_awake = all(str(self._hosts[host][0].get("state")) == "Alive" for host in found.shares)
        why_unsure = None if wanted.walltime else "if the site's default walltime is 2 h"
        return replace(
            asked,
            start=from_epoch(int(found.start)),
            is_now=is_now,
            hosts=tuple(found.shares),
            certain=is_now and is_awake and self.is_exact and bool(wanted.walltime),
            why=why_unsure if is_awake else "once its nodes have woken up",
        )

    def _shapes_for(self, group: Group, condition: str) -> dict[str, "_Shape"]:
        whole = " AND ".join(f"({test})" for test in (condition, group.condition) if test)
        if (whole, group.levels) not in self._shapes:
            allowed = self._usable & self._matching(whole) if whole else self._usable
            self._shapes[whole, group.levels] = {
                host: _Shape([(1 << n, core) for n, core in enumerate(cores) if _id_of(core) in allowed], group.levels)
                for host, cores in self._hosts.items()
            }
        return self._shapes[whole, group.levels]

    def _search(
        self, shapes: dict[str, "_Shape"], group: Group, seconds: float, start: float, is_best_effort: bool
    ) -> Found | None:
        holds = self._holds[is_best_effort]
        hosts = ((host, holds.get(host, ()), shape.units) for host, shape in shapes.items())
        return earliest(hosts, int(group.levels[0][1]), seconds + _GAP_SECONDS - 1, start)

    def variants(self, plan: Plan) -> list[dict[str, Any]]:
        found: list[dict[str, Any]] = []
        if BEST_EFFORT not in (*_values(plan, "-t"), *_values(plan, "-q")):
            found.append({"options": [f"-t {BEST_EFFORT}"]})
        condition = "".join(_values(plan, "-p")[-1:])
        if test := _MODEL_TEST.search(condition):
            models = {str(core.get(test[1]) or "") for cores in self._hosts.values() for core in cores}
            others = sorted(model for model in models - {"", test[2]} if not set(model) & set("'\"\\"))
            for model in others[:_MOST_CONDITIONS]:
                other = condition.replace(test[0], f"{test[1]}='{model}'")
                found.append({"options": [f'-p "{other}"']})
        return found


Tree = int | list["Tree"]


class _Shape:
    """One host's usable cores, grouped by the levels of a request."""

    def __init__(self, cores: Sequence[tuple[int, Resource]], levels: Levels) -> None:
        self._counts = [int(count) for _, count in levels]
        self._tops = _grouped(cores, [name for name, _ in levels])
        self._known: dict[int, int] = {}

    def units(self, held: Collection[int]) -> int:
        busy = reduce(or_, held, 0)
        if busy not in self._known:
            self._known[busy] = sum(bool(self._pick(top, busy, 1)) for top in self._tops)
        return self._known[busy]

    def first_free(self, busy: int, count: int) -> int:
        return sum([mask for top in self._tops if (mask := self._pick(top, busy, 1))][:count])

    def _pick(self, tree: Tree, busy: int, depth: int) -> int:
        """The cores that one such unit would take, or 0. Of the last level, it takes all."""
        if isinstance(tree, int):
            return 0 if tree & busy else tree
        parts = [mask for child in tree if (mask := self._pick(child, busy, depth + 1))]
        return sum(parts[: self._counts[depth]]) if len(parts) >= self._counts[depth] else 0


def _grouped(cores: Sequence[tuple[int, Resource]], names: Sequence[str]) -> list[Tree]:
    name = names[0]
    groups: dict[object, list[tuple[int, Resource]]] = {}
    for bit, core in cores:
        value = name if name in NODE_LEVELS else bit if name == "resource_id" else core.get(name)
        if value not in (None, ""):
            groups.setdefault(value, []).append((bit, core))
    if len(names) == 1:
        return [sum(bit for bit, _ in group) for group in groups.values()]
    return [_grouped(group, names[1:]) for group in groups.values()]


def _values(plan: Plan, flag: str) -> list[str]:
    return [value for word, value in zip(plan.argv, plan.argv[1:], strict=False) if word == flag]


def _seconds(slot: Slot) -> float:
    return slot.walltime.total_seconds() if slot.walltime else 0
