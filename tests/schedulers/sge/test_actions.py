"""Actions, against recorded replies."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from oartui.cluster.cluster import Cluster
from oartui.model.action import Action
from oartui.model.errors import CommandTimeoutError, SchedulerError
from oartui.model.job import WAITING, State
from oartui.model.slot import Edit
from oartui.schedulers.common.actions import IS_AN_ARRAY
from oartui.schedulers.sge.values.notation import within
from tests.support.recorded_sge import RECORDED_AT, Replayed, file, printed


@pytest.fixture
def sge():
    return Replayed()


def changes(sge):
    return [line for line in sge.transport.sent if not line.startswith(("qstat", "qacct", "qconf", "find", "sh"))]


def answers(sge, action, *ids):
    return [(result.ok, result.message) for result in sge.act(action, ids)]


def test_tasks_are_named_one_range_at_a_time_in_one_call(sge):
    sge.transport.replies["qdel"] = file("delete.txt")
    results = answers(sge, Action.DELETE, "9", "18", "12.1", "12.3", "12.4", "12.5", "12.6", "12.9")
    assert results == [(True, "delete requested")] * 8
    assert changes(sge) == ["qdel 9 18 12.1 12.3-6:1 12.9"]


def test_nothing_is_sent_for_what_is_not_a_task_in_the_queue(sge):
    assert answers(sge, Action.DELETE, "12", "7", "9.1", "12.11", "99", "2", "12.7") == [
        (False, IS_AN_ARRAY),
        (False, IS_AN_ARRAY),
        *[(False, "no such job")] * 3,
        *[(False, "has already ended")] * 2,
    ]
    assert changes(sge) == []


def test_a_hold_is_answered_per_job_and_never_sent_to_a_running_one(sge):
    sge.transport.replies["qhold"] = file("hold.txt")
    assert [ok for ok, _ in answers(sge, Action.HOLD, "12.3", "12.4", "9", "15", "17")] == [
        True,
        True,
        False,
        True,
        False,
    ]
    assert changes(sge) == ["qhold 12.3-4:1 15 17"]
    assert {job.id: job.state for job in sge.listing("alice").jobs}["15"] is State.HELD


def test_someone_elses_job_is_refused_and_the_rest_is_done(sge):
    sge.transport.replies["qmod"] = file("suspend.txt")
    assert answers(sge, Action.SUSPEND, "11") == [(False, "belongs to someone else")]


def test_resume_clears_an_error_despite_the_exit_status_and_a_silent_release_is_not_ok(sge):
    sge.transport.replies = {"qmod": file("clear-error.txt"), "qrls": file("release-nothing.txt")}
    assert answers(sge, Action.RESUME, "13", "18", "15") == [
        (True, "resume requested"),
        (False, "has a hold that only an administrator can lift"),
        (False, "is pending, not held"),
    ]
    assert changes(sge) == ["qmod -cj 13", "qrls 18"]


def test_an_outage_during_an_action_is_an_error(sge):
    sge.transport.replies["qdel"] = file("down-qdel.txt")
    with pytest.raises(SchedulerError, match="Connection refused"):
        sge.act(Action.DELETE, ["9"])


def test_a_job_deleted_while_waiting_is_cancelled_in_a_later_process_without_qacct(sge):
    sge.transport.replies["qdel"] = file("delete.txt")
    sge.act(Action.DELETE, ["18", "12.4"])
    later = Replayed(86400)
    later.transport.gone = {"18", "12"}
    job = later.job("18")
    assert (job.state, job.reason, job.ended, job.name) == ("cancelled", "deleted by alice", RECORDED_AT, '<a>&"b')
    assert "qacct" not in later.transport.programs()
    assert {job.id for job in later.history("alice", RECORDED_AT).jobs} == {"18", "12.4"}
    assert later.job("12.5").state is State.UNKNOWN


def test_the_rest_of_a_huge_array_is_deleted_as_one_range(sge):
    rest = "21.10001-75000:1"
    sge.transport.replies["qdel"] = printed("alice has deleted job-array tasks 10001-75000:1 of job 21\n")  # derived
    assert answers(sge, Action.DELETE, rest) == [(True, "delete requested")]
    assert changes(sge) == [f"qdel {rest}"]
    sge.transport.gone = {"21"}
    assert (sge.job(rest).state, sge.job(rest).task_count) == (State.CANCELLED, 65_000)


@given(*[st.integers(1, 30)] * 5)
def test_a_range_is_cut_to_its_bounds(start, length, step, low, span):
    tasks, bounds = range(start, start + length, step), range(low, low + span)
    assert list(within(tasks, bounds)) == [task for task in tasks if task in bounds]


def test_a_look_up_that_times_out_says_that_nothing_was_sent(sge):
    sge.transport.replies["qstat"] = CommandTimeoutError("qstat did not answer within 30 s.")
    with pytest.raises(SchedulerError, match=r"within 30 s\. The request was not sent\.$"):
        Cluster(sge).delete("3")
    assert sge.transport.programs() == ["qstat"]


def test_a_qmaster_that_stops_answering_leaves_the_change_in_doubt(sge):
    sge.transport.replies["qdel"] = file("frozen-qsub.txt")  # derived: qsub's words, taken for qdel's
    with pytest.raises(SchedulerError, match=r"error\b.*\. The request may still take effect\.$"):
        sge.act(Action.DELETE, ["9"])


def test_an_outage_keeps_the_answers_of_the_command_before_it(sge):
    sge.transport.replies = {"qmod": file("clear-error.txt"), "qrls": file("down-qdel.txt")}
    cleared, released = answers(sge, Action.RESUME, "13", "18")
    assert cleared == (True, "resume requested")
    assert not released[0]
    assert "Connection refused" in released[1]


@pytest.mark.parametrize(("step", "calls"), [(1, 1), (2, 3)])
def test_a_call_takes_any_run_of_tasks_but_only_so_many_single_ones(sge, step, calls):
    sge.transport.replies["qdel"] = printed("alice has deleted job-array tasks 1-10000:1 of job 21\n")  # derived
    results = sge.act(Action.DELETE, [f"21.{task}" for task in range(10_000, 0, -step)])
    assert all(result.ok for result in results)
    assert len(changes(sge)) == calls


def test_only_some_waiting_tasks_cannot_be_edited_in_place_since_qalter_takes_them_all():
    sge = Replayed()
    array_id = next(job.array_id for job in sge.listing("alice").jobs if job.array_id and job.state in WAITING)
    waiting = [task for task in sge.tasks([array_id]).jobs if task.state in WAITING]
    edit = Edit(queue="all.q")

    assert sge.uneditable_fields(waiting, edit) == []
    assert sge.uneditable_fields(waiting[1:], edit) == ["queue"]
