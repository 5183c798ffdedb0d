"""On replies recorded from Slurm 22.05.8. Rows that were changed afterwards are called derived."""

import pytest

from oartui.model.action import Action
from oartui.model.errors import InputError, SchedulerError
from oartui.schedulers.interface import MOST_TASKS_LISTED
from oartui.schedulers.slurm import values
from oartui.schedulers.slurm.replies import refusals
from tests.schedulers.slurm.helpers import detail, listed
from tests.support.recorded_slurm import capture


def test_only_the_named_tasks_are_sent_and_an_arrays_in_one_call(site, slurm):
    ids = ["15", "16", "15_3", "15_4", "15_5", "15_9", "15_11", "2", "26+0", "18"]
    answers = {result.id: result.message for result in slurm.act(Action.DELETE, ids)}
    assert site.changes == [["scancel", "-v", "18"], ["scancel", "-v", "15_[3-5,9]"]]
    assert list(answers) == ids
    assert "--array" in answers["15"] and "15_1" in answers["16"] and "heterogeneous" in answers["26+0"]
    assert (answers["15_3"], answers["15_11"], answers["2"]) == ("delete requested", "no such job", "has already ended")


@pytest.mark.parametrize(("action", "job_id"), [(Action.HOLD, "12"), (Action.RESUME, "21"), (Action.RESUME, "23")])
def test_what_slurm_would_accept_to_no_effect_is_not_sent(site, slurm, action, job_id):
    assert (slurm.act(action, [job_id])[0].ok, site.changes) == (False, [])


def test_refusals_are_told_by_job():
    gone = {"99999": "no such job", "1": "has already ended"}
    assert refusals(capture("cancel-mixed")) == {**gone, "15": "Access/permission denied"}
    assert refusals(capture("hold-mixed")) == {**gone, "43": "belongs to someone else"}
    assert refusals(capture("release-admin-held")) == {"22": "Access/permission denied"}
    assert refusals(capture("release-finished-array")) == dict.fromkeys(("10_1", "10_2", "10_3"), "has already ended")
    for name in ("down-hold", "down-scancel"):
        with pytest.raises(SchedulerError):
            refusals(capture(name))


def test_the_rest_of_a_derived_huge_array_keeps_its_id_and_can_be_deleted(site, slurm):
    site.derive("15_[3-10%2]", JobArrayID="15_[3-100000%2]")
    jobs = listed(slurm)
    assert sum(job.task_count for job in jobs.values() if job.array_id == "15") == 100_000
    assert jobs["15_rest"].task_count == 99_998 - MOST_TASKS_LISTED
    site.derive("15_[3-100000%2]", JobArrayID="15_[4-100000%2]")
    assert detail(slurm, "15_rest").task_count == jobs["15_rest"].task_count - 1
    assert detail(slurm, "15_99999").state == "pending"
    assert slurm.act(Action.DELETE, ["15_rest"])[0].ok
    [[_, _, *ranges]] = site.changes
    sent = [index for each in ranges for index in values.task_numbers(each[4:-1])]
    assert sent == list(range(4 + MOST_TASKS_LISTED, 100_001))


def test_a_derived_row_that_mixes_held_and_waiting_tasks_is_not_guessed_at(site, slurm):
    site.derive("15_[3-10%2]", Reason="JobArrayTaskLimit,JobHeldUser")
    assert listed(slurm)["15_3"].state == "unknown"
    assert slurm.act(Action.RESUME, ["15_3"])[0].ok


@pytest.mark.parametrize("text", ["-1", "1,2", "1_[1-3]", "1_", "0", "01", "1.batch", "1_2 3"])
def test_only_ids_become_arguments(slurm, text):
    with pytest.raises(InputError):
        slurm.act(Action.DELETE, [text])


def test_a_derived_stopped_job_can_be_signalled_but_not_resumed(site, slurm):
    site.derive("12", State="STOPPED")
    assert slurm.act(Action.RESUME, ["12"])[0].message == "is stopped: send it SIGCONT"
    assert slurm.signal(["12"], 10)[0].message == "SIGUSR1 requested"
    assert site.changes == [["scancel", "-v", "--full", "--signal=10", "12"]]


def test_all_parts_of_a_heterogeneous_job_are_deleted_through_the_first(site, slurm):
    assert [result.ok for result in slurm.act(Action.DELETE, ["26+0", "26+1"])] == [True, True]
    assert site.changes == [["scancel", "-v", "26+0"]]
