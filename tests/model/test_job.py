"""What a job works out from the scheduler's report."""

import pytest

from oartui.model.job import Job, State, vanished


@pytest.mark.parametrize("state", State)
def test_a_job_has_ended_badly_if_it_is_over_and_not_completed(state):
    bad = {"failed", "timeout", "out_of_memory", "node_fail", "preempted", "cancelled"}

    assert Job("7", state).ended_badly == (state in bad)


def test_a_job_that_left_the_queue_unseen_is_not_taken_for_completed():
    assert vanished(Job("7", State.RUNNING)).ended_badly


@pytest.mark.parametrize(("nodes", "expected"), [(None, (8, 4, 1000)), (1, (8, 4, 1000)), (4, (2, 1, 250))])
def test_totals_are_shared_among_the_nodes(nodes, expected):
    job = Job("7", State.RUNNING, node_count=nodes, total_cores=8, total_gpus=4, total_memory=1000)

    assert (job.cores_per_node, job.gpus_per_node, job.memory_per_node) == expected
    assert job.is_on_one_node == (nodes != 4)


def test_an_unknown_total_stays_unknown_per_node():
    job = Job("7", State.PENDING, node_count=2)

    assert (job.cores_per_node, job.gpus_per_node, job.memory_per_node) == (None, None, None)


def test_a_label_has_the_name_if_there_is_one():
    task = Job("7_2", State.FAILED, name="fit", array_id="7")

    assert (task.label, task.array_label) == ("Job 7_2 (fit)", "Array 7 (fit)")
    assert Job("8", State.FAILED).label == "Job 8"
