"""Hosts, on replies recorded from Son of Grid Engine 8.1.9. Those changed afterwards are derived."""

import re
from contextlib import suppress

import pytest
from hypothesis import given

from oartui.model.errors import ParseError
from oartui.schedulers.sge.nodes import gpus_by_host, parse_hosts, running
from oartui.schedulers.sge.records.rows import parse_rows
from oartui.schedulers.sge.site import Resource
from tests.schedulers.sge.test_queries import public
from tests.support.captures import recorded
from tests.support.mutations import damaged

HOSTS, JOBS = (recorded("sge-8.1.9", name).stdout for name in ("hosts.xml", "hosts-jobs.xml"))


def read(hosts=HOSTS, jobs=JOBS):
    rows = parse_rows(jobs)
    return parse_hosts(hosts, rows, gpus_by_host(jobs, rows, Resource("gpu", "gpu", "JOB")))


def test_a_host_has_the_slots_of_its_queues_and_global_is_none():
    [node] = read().nodes
    assert (node.name, node.state, node.total_cores, node.used_cores, node.free_cores) == (
        "sge-head",
        "mixed",
        12,
        2,
        10,
    )
    assert (node.total_gpus, node.used_gpus, node.groups) == (2, 1, ("all.q", "short.q"))
    assert ([job_id[-2:] for job_id in node.jobs], node.total_memory >> 30) == ([".3"], 23)


@pytest.mark.parametrize(
    ("letters", "state", "free", "reason"),
    [
        (["", "d"], "mixed", 6, "short.q is disabled"),
        (["E", "d"], "drained", 0, "all.q is in error; short.q is disabled"),
        (["au", "adu"], "down", 0, "does not answer"),
        (["a", "S"], "busy", 0, "all.q is overloaded; short.q gives way to another queue"),
    ],
)
def test_derived_states(letters, state, free, reason):
    each = iter(letters)
    [node] = read(re.sub("(?<='state_string'>)", lambda _: next(each), HOSTS)).nodes
    assert (node.state, node.free_cores, node.reason) == (state, free, reason)


def test_a_derived_limit_of_the_host_caps_its_queues():
    limit = "<resourcevalue name='slots' dominance='hc'>6.000000</resourcevalue>"
    [node] = read(HOSTS.replace("<queue ", f"{limit}<queue ", 1)).nodes
    assert (node.total_cores, node.free_cores) == (8, 6)


def test_a_public_listing_by_queue_places_its_running_job():
    rows = parse_rows(public("qstat-F-r.xml").stdout)
    assert [(b.id, b.hosts) for b in running(rows)] == [("88", ("worker",))]


def test_an_unreadable_host_costs_one_warning_and_half_a_reply_raises():
    [warning] = read(HOSTS.replace("slots_used", "other")).warnings
    assert "sge-head" in warning
    with pytest.raises(ParseError):
        read(HOSTS[:-20])


@given(damaged(HOSTS), damaged(JOBS))
def test_damaged_replies_are_read_or_refused(hosts, jobs):
    for texts in ((hosts, JOBS), (HOSTS, jobs)):
        with suppress(ParseError):
            assert all(0 <= node.free_cores <= node.total_cores for node in read(*texts).nodes)
