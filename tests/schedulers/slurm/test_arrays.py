"""Changing the waiting tasks of large arrays. The rows are derived from those recorded on Slurm 22.05.8."""

from datetime import timedelta

import pytest

from oartui.model.action import Action
from oartui.model.errors import InputError
from oartui.model.job import WAITING
from oartui.model.slot import Edit
from oartui.transport.base import Reply

each_size = pytest.mark.parametrize("size", [1100, 5000, 12_000])
SHORTER = Edit(walltime=timedelta(minutes=10))


def waiting_ids(site, slurm, size, **changes):
    """Array 15 has two running tasks, and the others wait."""
    site.derive("15_[3-10%2]", JobArrayID=f"15_[3-{size}%2]", **changes)
    return [task.id for task in slurm.tasks(["15"]).jobs if task.state in WAITING]


@each_size
def test_a_hold_of_all_waiting_tasks_is_one_request_that_a_running_task_refuses(site, slurm, size):
    results = slurm.act(Action.HOLD, waiting_ids(site, slurm, size))

    assert site.changes == [["scontrol", "update", "JobId=15", "Priority=0", "ExcNodeList="]]
    assert all(result.ok for result in results)


@each_size
def test_a_release_of_all_held_tasks_is_one_request(site, slurm, size):
    slurm.act(Action.RESUME, waiting_ids(site, slurm, size, Reason="JobHeldUser", PriorityLong="0"))

    assert site.changes == [["scontrol", "release", "15"]]


@each_size
def test_a_deletion_of_all_waiting_tasks_is_one_request_that_spares_running_tasks(site, slurm, size):
    slurm.act(Action.DELETE, waiting_ids(site, slurm, size))

    assert site.changes == [["scancel", "-v", "--state=PENDING", "15"]]


@each_size
def test_a_shorter_walltime_is_one_request_that_a_running_task_refuses(site, slurm, size):
    slurm.edit(slurm.details(waiting_ids(site, slurm, size)).jobs, SHORTER)

    assert site.changes == [["scontrol", "update", "JobId=15", "TimeLimit=10", "ExcNodeList="]]


def test_tasks_that_have_moved_out_of_the_rest_are_still_meant(site, slurm):
    ids = waiting_ids(site, slurm, 12_000)
    site.derive("15_[3-12000%2]", JobArrayID="15_[9-12000%2]")

    slurm.act(Action.HOLD, ids)

    assert [argv[2] for argv in site.changes] == ["JobId=15"]


def test_a_large_part_of_an_array_is_refused_and_nothing_is_sent(site, slurm):
    ids = waiting_ids(site, slurm, 1100)[:1000]

    results = slurm.act(Action.HOLD, ids)

    assert all(not result.ok and "would stall Slurm" in result.message for result in results)
    with pytest.raises(InputError, match="would stall Slurm"):
        slurm.check_edit(slurm.details(ids).jobs, SHORTER)
    assert site.changes == []


def test_a_small_part_of_an_array_goes_a_few_tasks_at_a_time(site, slurm):
    slurm.act(Action.HOLD, waiting_ids(site, slurm, 1100)[:12])

    assert [argv[2] for argv in site.changes] == ["JobId=15_[3-7]", "JobId=15_[8-12]", "JobId=15_[13-14]"]


def test_a_task_that_starts_meanwhile_is_named(site, slurm):
    ids = waiting_ids(site, slurm, 1100)
    said = "15_1-3: Job is no longer pending execution\n15_4-1100: No error\n"  # made up in the form that Slurm uses
    site.replies["scontrol"] = Reply("scontrol", 1, "", said)

    results = slurm.act(Action.HOLD, ids)

    assert [(result.id, result.message) for result in results if not result.ok] == [("15_3", "has started")]
