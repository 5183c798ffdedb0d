"""Which job a note belongs to: by cluster, by number, and by a submission time that may be ours or may move."""

import re
from datetime import timedelta

import pytest

from oartui.cluster.cluster import Cluster
from oartui.model.action import Action
from oartui.model.errors import CommandTimeoutError
from oartui.model.spec import JobSpec
from oartui.schedulers.sge.site import Site
from oartui.schedulers.sge.values.notation import date
from oartui.settings.values import Settings
from oartui.transport.local import LocalTransport
from tests.support.recorded_sge import RECORDED_AT, WORK, Replayed, file, printed

RERUN = file("accounting-rerun.txt")
RERUN_SUBMITTED = date(re.search("qsub_time +(.*)", RERUN.stdout)[1])


def submit(sge, reply, **fields):
    sge.transport.replies["qsub"] = printed(reply)  # derived
    cluster = Cluster(sge)
    return cluster.send(cluster.prepare(JobSpec(command="echo mine", **fields)))


def submitted_later(seconds, renamed=False):
    """A new process, to which qstat shows every job with a later submission time."""

    def edit(text):
        text = re.sub(r"(?<=<JB_submission_time>)\d+(?=<)", lambda time: str(int(time[0]) + seconds), text)
        return text.replace("name>train<", "name>other<") if renamed else text

    sge = Replayed(seconds)
    sge.transport.edit = edit
    return sge


def was_sent_by_us(sge):
    return "-b n" not in sge.rebuild(sge.job("9"), (), None).spec.options


def test_a_receipt_has_the_time_that_each_task_has():
    sge = Replayed(500)
    receipt = submit(sge, "12.1-10:1\n", array=10)
    assert {job.submitted for job in sge.details(["12.1", "12.3"]).jobs} == {receipt.submitted}
    assert receipt.submitted < RECORDED_AT


@pytest.mark.parametrize("is_missed_first", [False, True])
def test_a_job_that_ended_before_its_record_was_read_keeps_its_notes_despite_our_clock(is_missed_first):
    sge = Replayed((Replayed().job("1").submitted - RECORDED_AT).total_seconds() + 7)
    assert submit(sge, "1\n", stdout="/dev/null").submitted is None
    if is_missed_first:
        sge.transport.replies = {"qacct": file("accounting-unknown.txt"), "qstat -xml -r": file("empty.xml")}
        assert sge.job("1").state == "finishing"
    later = Replayed()
    job = later.job("1")
    assert (job.state, job.command, job.stdout) == ("completed", "echo mine", "/dev/null")
    assert Cluster(later).recover(job).spec.stdout == "/dev/null"


@pytest.mark.parametrize(("seconds", "renamed"), [(86400, False), (5, True)])
def test_a_reused_number_inherits_no_notes(seconds, renamed):
    submit(Replayed(), "9\n")
    assert was_sent_by_us(Replayed())
    assert not was_sent_by_us(submitted_later(seconds, renamed))


@pytest.mark.parametrize("number", ["9", "18"])
def test_a_reused_number_in_the_accounting_inherits_no_deletion(number):
    sge = Replayed()
    sge.transport.replies["qdel"] = file("delete.txt")
    assert sge.act(Action.DELETE, [number])[0].ok
    derived = sge.transport._qacct(["-j", "3"]).stdout.replace("jobnumber    3", f"jobnumber    {number}")
    later = Replayed(400 * 86400)
    later.transport.gone = {number}
    later.transport.replies["qacct"] = printed(derived.replace(f" {RECORDED_AT.year}\n", f" {RECORDED_AT.year + 1}\n"))
    [job] = later.history("alice", RECORDED_AT).jobs
    assert (job.id, job.reason, job.stdout) == (number, "killed by SIGSEGV", None)


@pytest.mark.parametrize(("seconds", "letters"), [(5, "r"), (86400, "Rr")])
def test_a_job_that_runs_again_keeps_its_notes_under_its_new_time(seconds, letters):
    submit(Replayed(), "9\n")
    later = submitted_later(seconds)
    shift = later.transport.edit
    later.transport.edit = lambda text: shift(text).replace("<state>r<", f"<state>{letters}<")
    assert was_sent_by_us(later)


@pytest.mark.parametrize("earlier", [timedelta(0), timedelta(hours=1)])
def test_all_tasks_keep_their_notes_when_one_that_ran_again_moved_the_arrays_time(earlier):
    """The accounting is as recorded; the notes are made up."""
    sent = {"user": "alice", "sent": ["-N", "ra.sh", "-wd", WORK], "command": "./ra.sh", "tasks": "1-3:1"}
    sge = Replayed((RERUN_SUBMITTED - RECORDED_AT).total_seconds() + 600)
    sge.notes.keep("7", RERUN_SUBMITTED - earlier, {**sent, "submitted": (RERUN_SUBMITTED - earlier).timestamp()})
    sge.transport.gone = {"7"}
    sge.transport.replies["qacct"] = RERUN
    jobs = sge.details(["7.1", "7.2", "7.3"]).jobs
    assert len({job.submitted for job in jobs}) == 2
    assert [job.stdout for job in jobs] == [f"{WORK}/ra.sh.o7.{task}" for task in (1, 2, 3)]
    assert {sge.rebuild(job, (), None).spec.command for job in jobs} == {"./ra.sh"}


def test_two_clusters_that_share_a_home_do_not_share_notes():
    sge = Replayed()
    sge.transport.replies["qdel"] = file("delete.txt")
    sge.act(Action.DELETE, ["18"])
    same, other = Replayed(600), Replayed(600)
    same.transport.gone = other.transport.gone = {"18"}
    other.transport.replies["sh"] = printed(file("site.txt").stdout.replace("sge-head", "elsewhere"))
    assert same.job("18").state == "cancelled"
    assert other.job("18") is None
    assert "18" not in {job.id for job in other.history("alice", RECORDED_AT).jobs}


@pytest.mark.parametrize(
    ("reply", "name"), [(file("site.txt"), "default@sge-head"), (CommandTimeoutError("no."), None)]
)
def test_the_clusters_name_is_asked_for_once_and_not_by_a_listing(reply, name):
    sge = Replayed()
    sge.transport.replies["sh"] = reply
    sge.listing("alice")
    assert sge.transport.programs() == ["qstat"]
    sge.details(["9", "18"])
    assert sge.site_name() == name
    assert sge.transport.programs().count("sh") == 1


@pytest.mark.parametrize(
    ("files", "name"),
    [
        ({}, None),
        ({"act_qmaster": "Head.example.org\n"}, "lab@head"),
        ({"act_qmaster": "head\n", "cluster_name": "p6444\n"}, "lab@head"),
        ({"act_qmaster": "head\n", "cluster_name": "orion\n"}, "orion"),
        ({"act_qmaster": "spare\n", "shadow_masters": "head\nspare\n"}, "lab@head"),
    ],
)
def test_a_cluster_goes_by_its_own_name_or_else_by_its_first_master(files, name, tmp_path, monkeypatch):
    common = tmp_path / "lab" / "common"
    common.mkdir(parents=True)
    for file_name, text in files.items():
        (common / file_name).write_text(text)
    monkeypatch.setenv("SGE_ROOT", str(tmp_path))
    monkeypatch.setenv("SGE_CELL", "lab")
    assert Site(LocalTransport(), Settings()).name() == name
