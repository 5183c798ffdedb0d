"""On replies recorded from Slurm 22.05.8. Rows that were changed afterwards are called derived."""

from dataclasses import replace

import pytest

from oartui.schedulers.slurm.scheduler import Slurm
from oartui.settings.values import Settings
from tests.schedulers.slurm.helpers import LONG_AGO, by_id, detail, listed, plan
from tests.support.recorded_slurm import RecordedSlurm, capture


def test_a_log_keeps_the_name_that_the_job_started_with(site, slurm):
    before = listed(slurm)["12"].stdout
    site.derive("12", Name="renamed")
    assert (listed(slurm)["12"].name, listed(slurm)["12"].stdout) == ("renamed", before)


def test_a_later_process_knows_what_accounting_loses(site, slurm):
    seen = listed(slurm)
    site.queue.clear()
    site.accounting["24"].update(State="CANCELLED by 0")  # derived
    later = by_id(Slurm(site, Settings()).history("alice", LONG_AGO))
    assert later["9_2"].stdout == seen["9_2"].stdout == "/tmp/work/slurm-9_2.out"
    assert (later["8"].exit_code, later["24"].name) == (139, seen["24"].name)
    assert (later["6"].reason, later["24"].reason) == ("deleted by alice", "deleted by root")
    assert (later["4"].state, later["4"].exit_code, later["3"].signal) == ("timeout", None, 11)
    assert "12" not in later


def later(text, seconds=5):
    return str(int(text) + seconds)


def submit_as(site, slurm, number):
    site.replies["sbatch"] = replace(capture("submit-warning"), stdout=f"{number}\n")  # derived
    return slurm.submit(plan(slurm)).submitted


@pytest.mark.parametrize("job_id", ["12", "15_1"])
def test_a_derived_requeued_job_or_task_finds_its_notes(site, slurm, job_id):
    submitted = submit_as(site, slurm, job_id.partition("_")[0])
    site.derive(job_id, RestartCnt="1", SubmitTime=later(site.queue[job_id]["SubmitTime"]))
    again = Slurm(site, Settings())
    family = [job for job in listed(again).values() if job.id[:2] == job_id[:2]]
    assert {job.command for job in family} == {"work"}
    assert again.first_submitted(detail(again, job_id)) == submitted != detail(again, job_id).submitted


@pytest.mark.parametrize("job_id", ["2", "9_2"])
def test_a_derived_job_that_was_requeued_and_ended_unseen_finds_its_notes(site, slurm, job_id):
    submitted = submit_as(site, slurm, job_id.partition("_")[0])
    stdout = listed(slurm)[job_id].stdout
    site.queue.clear()
    row = site.accounting[job_id]
    row.update(Submit=later(row["Submit"]), Eligible=later(row["Submit"], 126))
    job = detail(slurm, job_id)
    assert (job.command, job.stdout) == ("work", stdout)
    assert slurm.first_submitted(job) == submitted != job.submitted


def test_a_derived_job_under_a_reused_id_inherits_nothing(site, slurm):
    submit_as(site, slurm, 2)
    submitted = later(site.queue["2"]["SubmitTime"])
    site.accounting["2"].update(Submit=submitted, Eligible=submitted)
    row = site.queue.pop("2")
    job = detail(slurm, "2")
    site.replies["sacct"] = capture("accounting-off")  # no stored script was recorded
    assert (job.command, job.stdout, slurm.rebuild(job, (), None).spec.command) == (None, None, None)
    site.queue["2"] = {**row, "SubmitTime": submitted}
    assert listed(slurm)["2"].command != "work"


def test_a_derived_task_under_a_reused_id_and_another_name_inherits_nothing(site, slurm):
    submit_as(site, slurm, 9)
    site.queue.clear()
    site.accounting["9_2"].update(Submit=later(site.accounting["9_2"]["Submit"]), JobName="other")
    assert detail(slurm, "9_2").command is None


def test_two_clusters_that_share_a_home_share_no_notes(site, slurm):
    submit_as(site, slurm, 12)
    other = RecordedSlurm()
    other.rename("other")
    assert listed(Slurm(other, Settings()))["12"].command != "work"
    assert listed(Slurm(site, Settings()))["12"].command == "work"


@pytest.mark.parametrize("look", [listed, lambda slurm: slurm.history("alice", LONG_AGO)])
def test_the_clusters_name_comes_with_the_jobs(site, slurm, look):
    look(slurm)
    assert slurm.site_name() == "lab"
    assert "scontrol" not in [argv[0] for argv in site.sent]


@pytest.mark.parametrize(("reply", "name"), [("config", "lab"), ("down-hold", None)])
def test_without_a_job_the_name_is_asked_for_once(site, slurm, reply, name):
    site.replies["scontrol"] = capture(reply)
    assert [slurm.site_name(), slurm.site_name()] == [name, name]
    assert site.sent == [["scontrol", "show", "config"]]


def test_a_derived_job_of_a_federation_does_not_name_the_cluster(site, slurm):
    number = str((2 << 26) + 12)
    site.queue = {number: {**site.queue["12"], "JobArrayID": number, "JobID": number, "Cluster": "sibling"}}
    slurm.version()
    site.sent.clear()
    listed(slurm)
    assert slurm.site_name() is None
    assert [argv[0] for argv in site.sent] == ["squeue", "sacct"]
