"""When Slurm would start a request: from the nodes, the running jobs' limits, the reservations and its planned starts.

Its backfill shares a node with running jobs, but keeps a whole node for a job that it has planned there.
"""

import math
import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import partial
from typing import Any, NamedTuple

from oartui.model.job import Job
from oartui.model.node import Booking, Node, NodeState
from oartui.model.slot import Slot
from oartui.model.spec import Plan
from oartui.model.standing import Limit
from oartui.model.times import from_epoch, typed_duration
from oartui.schedulers.common.room import Found, Hold, Room, earliest, too_large
from oartui.schedulers.common.values import whole_number
from oartui.schedulers.slurm import values
from oartui.schedulers.slurm.nodes.partitions import Partition, chosen_names, exceeded_time
from oartui.schedulers.slurm.queries.commands import Commands
from oartui.schedulers.slurm.queries.planning import Queued
from oartui.schedulers.slurm.site import Site
from oartui.schedulers.slurm.submit import resources
from oartui.schedulers.slurm.submit.options import Options
from oartui.schedulers.slurm.submit.plan import SlurmPlan
from oartui.schedulers.slurm.usage.limits import exceeded

_A_YEAR = timedelta(days=365)
_MOST_PLACINGS = 50_000
"""Waiting jobs times nodes."""
_MOST_PARTITIONS = 12


class Amount(NamedTuple):
    cores: float
    gpus: float = 0
    memory: float = 0


_WHOLE = Amount(math.inf)


@dataclass(frozen=True, slots=True)
class _Ask:
    count: int
    each: Amount
    seconds: float
    is_spread: bool = False
    """The count is of tasks, several of which may share a node."""
    is_exclusive: bool = False

    def units(self, node: Node, held: Collection[Amount]) -> int:
        if held and self.is_exclusive:
            return 0
        cores: float = node.total_cores or 0
        gpus: float = node.total_gpus or 0
        memory: float = node.total_memory or math.inf
        for amount in held:
            cores -= amount.cores
            gpus -= amount.gpus
            memory -= amount.memory
        if cores < self.each.cores or gpus < self.each.gpus or memory < self.each.memory:
            return 0
        return int(cores // self.each.cores) if self.is_spread else 1


@dataclass(frozen=True, slots=True, kw_only=True)
class Survey:
    nodes: Sequence[Node]
    partitions: dict[str, Partition]
    jobs: Sequence[Queued]
    """By priority."""
    reservations: Sequence[Booking]
    limits: Sequence[Limit]
    user: str
    now: datetime


def survey(commands: Commands, site: Site, user: str, now: datetime, without: Job | None) -> Survey:
    return Survey(
        nodes=commands.nodes().nodes,
        partitions=site.partitions(),
        jobs=[job for job in commands.in_line() if not without or job.id != without.id],
        reservations=commands.reservations(),
        limits=commands.limits(),
        user=user,
        now=now,
    )


class SlurmRoom(Room):
    def __init__(self, survey: Survey, site: Site, refusal: Callable[[SlurmPlan], str | None]) -> None:
        self._survey = survey
        self._site = site
        self._refusal = refusal
        self._now = survey.now.timestamp()
        self._refusals: dict[object, str | None] = {}
        self._preempts = "partition_prio" in site.configured("PreemptType")
        self._holds: dict[tuple[int, bool], dict[str, list[Hold[Amount]]]] = {}
        self._counts_memory = "MEMORY" in site.configured("SelectTypeParameters").upper()
        self._is_exact = True

    def _partition_names(self, options: Options) -> list[str]:
        return chosen_names(self._survey.partitions, options.get("partition"))

    def queues(self, plan: Plan) -> list[str]:
        assert isinstance(plan, SlurmPlan)
        others = (name for name, each in self._survey.partitions.items() if each.is_up)
        return [name for name in others if [name] != self._partition_names(plan.options)][:_MOST_PARTITIONS]

    def variants(self, plan: Plan) -> list[dict[str, Any]]:
        assert isinstance(plan, SlurmPlan)
        asked = _gpu_model(plan.options)
        models = {model for node in self._survey.nodes for model in (node.gpu_model or "").split(", ")} - {"", asked}
        count = resources.gpus_per_node(plan.options)
        return [{"options": [f"--gres=gpu:{model}:{count}"]} for model in sorted(models)] if asked else []

    def slot(self, plan: Plan) -> Slot:
        assert isinstance(plan, SlurmPlan)
        names = self._partition_names(plan.options)
        slots = [self._slot(plan, name) for name in names] or [Slot(why="no partition is the default: name one")]
        return min(slots, key=lambda slot: slot.start.timestamp() if slot.start else math.inf)

    def _slot(self, plan: SlurmPlan, name: str) -> Slot:
        options = plan.options
        partition = self._survey.partitions.get(name)
        if partition is None:
            return Slot(queue=name, why="there is no such partition", is_impossible=True)
        walltime = values.duration(options.get("time") or "") or partition.default_time or partition.longest
        ask = self._ask(options, partition, walltime or _A_YEAR)
        nodes = [node for node in self._survey.nodes if name in node.groups and _is_wanted(node, options)]
        asked = Slot(
            queue=name,
            walltime=walltime,
            nodes=None if ask.is_spread else ask.count,
            cores=None if ask.is_spread else int(ask.each.cores),
            gpus=int(ask.each.gpus),
        )
        limits = self._limits(options, partition)
        if why := self._why_never(ask, nodes, partition, limits) or self._refused(plan, name):
            return replace(asked, why=why, is_impossible=True)
        if options.get("reservation"):
            return replace(asked, why="it goes by its reservation")
        full = [limit for limit in limits if exceeded(limit, *_totals(ask), beside_others=True)]
        not_before = max([self._now, *map(self._eased_at, full)])
        found = self._search(nodes, self._holds_for(partition.tier), ask, not_before) if partition.is_up else None
        if found is None or found.start == math.inf:
            blocked = f"you are at a limit: {full[0]} ({full[0].scope})" if full else None
            return replace(asked, why=blocked or "the nodes that it needs are out of service, or taken without a limit")
        whys = [f"after a job of yours: {full[0]} ({full[0].scope})"] if full else []
        if self._preempts and partition.tier > min(each.tier for each in self._survey.partitions.values()):
            gently = self._search(nodes, self._holds_for(partition.tier, may_preempt=False), ask, not_before)
            whys += ["it would preempt running jobs"] if gently is None or gently.start > found.start else []
        is_now = found.start <= self._now
        return replace(
            asked,
            start=from_epoch(int(found.start)),
            is_now=is_now,
            hosts=tuple(found.shares),
            certain=is_now and self._is_exact,
            why="; ".join(whys) or None,
        )

    def _eased_at(self, limit: Limit) -> float:
        """When the first of the user's jobs that count towards it ends. A partition's QOS is no job's own."""
        own = [job for job in self._survey.jobs if job.is_running and job.user == self._survey.user]
        counting = [job for job in own if limit.holds in job.holders] or own
        return min((job.end for job in counting), default=math.inf)

    def _ask(self, options: Options, partition: Partition, walltime: timedelta) -> _Ask:
        is_spread = not resources.has_node_count(options) and "nodes" not in options
        per_task = whole_number(options.get("cpus-per-task")) or 1
        tasks = whole_number(options.get("ntasks")) or 1
        count = tasks if is_spread else whole_number((options.get("nodes") or "1").partition("-")[0]) or 1
        cores = per_task if is_spread else resources.cores_per_node(options) or per_task * -(-tasks // count)
        per_core = options.get("mem-per-cpu") or partition.memory_per_core or self._site.configured("DefMemPerCPU")
        memory = values.size(options.get("mem") or "") if "mem" in options else (values.size(per_core) or 0) * cores
        return _Ask(
            count,
            Amount(cores, resources.gpus_per_node(options) or 0, (memory or 0) * self._counts_memory),
            walltime.total_seconds(),
            is_spread,
            is_exclusive="exclusive" in options or partition.is_exclusive or options.get("mem") == "0",
        )

    def _limits(self, options: Options, partition: Partition) -> list[Limit]:
        own = self._site.associations
        account = options.get("account") or (own[0][0] if own else "")
        qos = options.get("qos") or next((row[2] for row in own if row[1] == account), "") or "normal"
        holders = {f"qos:{qos}", f"qos:{partition.qos}", f"user:{account}", f"account:{account}"}
        return [limit for limit in self._survey.limits if limit.holds in holders]

    def _why_never(self, ask: _Ask, nodes: Sequence[Node], partition: Partition, limits: list[Limit]) -> str | None:
        if longest := exceeded_time([partition], timedelta(seconds=ask.seconds)):
            return f"it allows {typed_duration(longest)} at most"
        if why := too_large(nodes, 1 if ask.is_spread else ask.count, *map(int, ask.each)):
            return why
        limit = next((limit for limit in limits if exceeded(limit, *_totals(ask), beside_others=False)), None)
        return f"it asks for more than {limit.allowed:,.0f} {limit.name} ({limit.scope})" if limit else None

    def _refused(self, plan: SlurmPlan, name: str) -> str | None:
        """Who may use a partition, and what the site's plugins turn down, is asked once for each."""
        if name not in self._refusals:
            refusal = self._refusal(plan)
            # `--test-only` also says this of a request that merely has to wait for a reservation to end.
            is_doubtful = self._survey.reservations and "node configuration is not available" in (refusal or "")
            self._refusals[name] = None if is_doubtful else refusal
        return self._refusals[name]

    def _search(
        self, nodes: Sequence[Node], holds: dict[str, list[Hold[Amount]]], ask: _Ask, start: float
    ) -> Found | None:
        up = (node for node in nodes if node.state not in (NodeState.DOWN, NodeState.DRAINED, NodeState.UNKNOWN))
        hosts = ((node.name, holds.get(node.name, ()), partial(ask.units, node)) for node in up)
        return earliest(hosts, ask.count, ask.seconds, start)

    def _holds_for(self, tier: int, may_preempt: bool = True) -> dict[str, list[Hold[Amount]]]:
        """As a job of that tier meets them: it goes before those of lower ones, and may preempt them."""
        if (tier, may_preempt) in self._holds:
            return self._holds[tier, may_preempt]
        holds: dict[str, list[Hold[Amount]]] = {}
        for booking in self._survey.reservations:
            for host in booking.hosts:
                end = booking.end.timestamp() if booking.end else math.inf
                holds.setdefault(host, []).append((booking.start.timestamp(), end, _WHOLE))
        preempts = self._preempts and may_preempt
        unplanned = []
        for job in self._survey.jobs:
            partition = self._survey.partitions.get(job.partition)
            if partition and partition.tier < tier and (not job.is_running or (preempts and partition.gives_way)):
                continue
            if not job.hosts:
                unplanned.append(job)
            amount = Amount(job.cores, job.gpus, job.memory * self._counts_memory) if job.is_running else _WHOLE
            for host in job.hosts:
                holds.setdefault(host, []).append((job.start, max(job.end, self._now + 1), amount))
        most = _MOST_PLACINGS // max(len(self._survey.nodes), 1)
        self._is_exact &= not unplanned
        for job in unplanned[: min(most, 300)]:
            self._place(job, holds)
        self._holds[tier, may_preempt] = holds
        return holds

    def _place(self, job: Queued, holds: dict[str, list[Hold[Amount]]]) -> None:
        """A job that is ahead, and that Slurm has not planned yet."""
        ask = _Ask(job.nodes, Amount(job.cores, job.gpus, job.memory * self._counts_memory), job.seconds)
        nodes = [node for node in self._survey.nodes if job.partition in node.groups]
        if found := self._search(nodes, holds, ask, self._now):
            for host in found.shares:
                amount = ask.each if found.start <= self._now else _WHOLE
                holds.setdefault(host, []).append((found.start, found.start + job.seconds, amount))


def _totals(ask: _Ask) -> tuple[int, int, int, int, float]:
    cores, gpus, memory = (int(amount * ask.count) for amount in ask.each)
    return 1 if ask.is_spread else ask.count, cores, gpus, memory, ask.seconds


def _gpu_model(options: Options) -> str | None:
    asked = [*(options.get("gres") or "").split(","), *(f"gpu:{options[n]}" for n in resources.GPUS if n in options)]
    return next((found[0] for found in map(values.gpus, asked) if found and found[0]), None)


def _is_wanted(node: Node, options: Options) -> bool:
    required = values.hosts(options.get("nodelist") or "")
    if node.name in values.hosts(options.get("exclude") or ""):
        return False
    if required and node.name not in required and len(required) >= (whole_number(options.get("nodes")) or 1):
        return False
    model = _gpu_model(options)
    if model and model not in (node.gpu_model or "").split(", "):
        return False
    features = set(node.features)
    alternatives = re.sub(r"\*[0-9]+|[\[\]()]", "", options.get("constraint") or "").split("|")
    return any(set(filter(None, re.split("[&,]", each))) <= features for each in alternatives)
