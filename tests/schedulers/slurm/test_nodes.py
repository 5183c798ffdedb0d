"""Hosts and the plan, on replies recorded from Slurm 22.05.8. Those changed afterwards are derived."""

import re
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timedelta, timezone

import pytest
from hypothesis import given
from hypothesis import strategies as st

from oartui.model.errors import SchedulerError
from oartui.schedulers.slurm.scheduler import Slurm
from oartui.settings.values import Settings
from oartui.transport.local import LocalTransport
from tests.support.captures import recorded
from tests.support.mutations import damaged

FILES = {"sinfo": "nodes", "squeue": "nodes-plan", "scontrol": "nodes-reservations"}
REPLIES = {program: recorded("slurm-22.05.8", f"{name}.txt") for program, name in FILES.items()}
SINFO = REPLIES["sinfo"].stdout
FAR = datetime(2999, 1, 1, tzinfo=timezone.utc)


class Replay(LocalTransport):
    def __init__(self, texts):
        super().__init__()
        self.replies = REPLIES | {program: replace(REPLIES[program], stdout=text) for program, text in texts.items()}

    def run(self, argv, **_):
        reply = self.replies[argv[0]]
        return replace(reply, stdout=reply.stdout.replace("c0ffee", argv[-1][-6:]))


def slurm(**texts):
    return Slurm(Replay(texts), Settings())


def derived(changes):
    """node3, which is idle, with the fields at these places changed."""
    row = re.search("^node3.*(?=~c0ffee)", SINFO, re.MULTILINE)[0].split("@c0ffee")
    [node] = slurm(sinfo="@c0ffee".join(changes.get(n, old) for n, old in enumerate(row)) + "~c0ffee\n").nodes().nodes
    return node


def test_a_node_in_two_partitions_counts_once():
    nodes = slurm().nodes().nodes
    assert [(n.name, n.state, n.used_cores, n.free_cores, n.reason) for n in nodes] == [
        ("node1", "idle", 0, 0, "reserved"),
        ("node2", "drained", 0, 0, "new disk"),
        ("node3", "idle", 0, 4, None),
        ("node4", "mixed", 3, 1, None),
    ]
    node = nodes[3]
    assert (sorted(node.groups), node.total_gpus, node.used_gpus) == (["batch", "debug"], 2, 1)
    assert (node.total_memory, dict(node.facts)["Features"]) == (8000 << 20, "gpu")
    assert node.jobs == tuple(booking.id for booking in slurm().bookings(FAR).bookings if booking.is_running) != ()


@pytest.mark.parametrize(
    ("long", "complete", "state", "free"),
    [
        ("idle~", "idle+powered_down", "asleep", 4),
        ("idle%", "idle+powering_down", "asleep", 4),
        ("idle#", "idle+not_responding+powering_up", "idle", 4),
        ("drained~", "idle+drain+powered_down", "drained", 0),
        ("down~", "down+powered_down", "down", 0),
        ("idle*", "idle+not_responding", "down", 0),
        ("maint", "idle+maintenance+reserved", "drained", 0),
        ("planned", "idle+planned", "idle", 4),
        ("novel", "novel", "unknown", None),
    ],
)
def test_derived_states(long, complete, state, free):
    node = derived({3: long, 14: complete})
    assert (node.state, node.free_cores) == (state, free)


@pytest.mark.parametrize("change", [{2: "down"}, {6: "8000"}])
def test_no_core_is_free_without_a_partition_or_memory(change):
    assert derived(change).free_cores == 0


def test_derived_gpus_of_several_types_add_up():
    node = derived({7: "gpu:a100:2(S:0,1),gpu:v100:1,mps:200", 8: "gpu:a100:2(IDX:0,1),gpu:(null):0(IDX:N/A)"})
    assert (node.total_gpus, node.used_gpus) == (3, 2)


def test_a_version_without_the_complete_state_is_asked_again():
    class Old(Replay):
        def run(self, argv, **_):
            if "StateComplete" in argv[-1]:
                return replace(REPLIES["sinfo"], stderr="sinfo: error: Invalid job format specification: StateComplete")
            return super().run(argv)

    scheduler = Slurm(Old({"sinfo": re.sub("@c0ffee[^@]*~", "~", SINFO)}), Settings())
    assert [node.free_cores for node in scheduler.nodes().nodes] == [0, 0, 4, 1]


def test_the_plan_has_the_next_task_of_an_array_and_ends_where_asked():
    running, planned, reserved = sorted(slurm().bookings(FAR).bookings, key=lambda b: (b.is_reservation, b.start))
    assert (running.is_running, running.end - running.start) == (True, timedelta(minutes=10))
    assert (planned.id[-2:], planned.hosts, planned.is_running) == ("_1", ("node4",), False)
    assert (reserved.id, reserved.hosts, reserved.user) == ("course", ("node1",), "bob")
    assert planned not in slurm().bookings(planned.start).bookings


def test_an_unreadable_node_costs_one_warning_and_an_outage_raises():
    listing = slurm(sinfo=SINFO.replace("3/1/0/4", "?")).nodes()
    assert (len(listing.nodes), ["node4" in warning for warning in listing.warnings]) == (3, [True])
    scheduler = slurm()
    scheduler.transport.replies["sinfo"] = recorded("slurm-22.05.8", "down-squeue.txt")
    with pytest.raises(SchedulerError):
        scheduler.nodes()


@given(st.data(), st.sampled_from(list(REPLIES)))
def test_damaged_replies_are_read_or_refused(data, program):
    scheduler = slurm(**{program: data.draw(damaged(REPLIES[program].stdout))})
    with suppress(SchedulerError):
        assert all(node.name for node in scheduler.nodes().nodes)
        assert all(booking.hosts for booking in scheduler.bookings(FAR).bookings)
