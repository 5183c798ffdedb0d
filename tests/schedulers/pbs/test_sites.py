"""Servers that are set up in other ways, on stand-ins with made-up replies."""

import time
from datetime import datetime, timedelta, timezone
from pathlib import Path

import pytest

from oartui import JobSpec, RefusedError, SchedulerError
from oartui.model.spec import Request, Script
from oartui.schedulers.pbs.site import cache
from oartui.settings.values import PbsSettings, Settings
from tests.schedulers.pbs.conftest import connect, only
from tests.support.pbs_replies import BACKENDS, Answering, made_up


def change(standins, job_id, **fields):
    with standins.editing() as state:
        state["jobs"][job_id] = state["jobs"].get(job_id, state["usual"]) | fields


@only("pbspro")
def test_a_task_that_oartui_deleted_is_cancelled_although_it_has_no_record(cluster, standins):
    assert cluster.delete("5[2]")[0].ok
    for task in ("5[2]", "5[3]"):
        change(standins, task, job_state="X", substate="92", comment="Subjob finished", Exit_status="0")

    later = connect(standins)

    assert [later.job(task).state for task in ("5[2]", "5[3]")] == ["cancelled", "unknown"]


@only("pbspro")
def test_a_job_that_moved_can_be_deleted(cluster, standins):
    change(standins, "2", job_state="M", queue="gpu@other")

    assert not cluster.job(2).finished
    assert cluster.delete(2)[0].ok


@pytest.fixture
def cached(standins, monkeypatch):
    monkeypatch.setattr(cache, "ZONE_FILE", str(standins.folder / "no zone"))
    change(standins, "1", **{"resources_used.walltime": "00:09:00"})
    standins.set(cache=standins.state["jobs"])


@only("pbspro")
@pytest.mark.parametrize("is_quiet", [False, True])
def test_a_caches_dates_are_in_the_sites_zone_and_polls_stay_on_it(cluster, standins, cached, is_quiet):
    standins.set(quiet_cache=is_quiet)

    jobs = cluster.jobs(since=datetime.now(timezone.utc) - timedelta(hours=1))

    assert jobs[0].started.timestamp() == int(standins.state["jobs"]["1"]["stime"])
    assert "3" in [job.id for job in jobs]
    assert standins.calls("qstat", "qselect") == []


@only("pbspro")
def test_a_caches_dates_follow_the_login_nodes_zone_with_no_job_running(cluster, standins, cached, monkeypatch):
    zone_file = Path("/usr/share/zoneinfo/America/Phoenix")
    if not zone_file.exists():
        pytest.skip("this machine has no time zones")
    monkeypatch.setattr(cache, "ZONE_FILE", str(zone_file))

    assert cluster.job(2).submitted.timestamp() == int(standins.state["jobs"]["2"]["ctime"])


@only("pbspro")
def test_only_what_a_cache_lacks_is_asked_of_the_server(cluster, standins, cached):
    assert [result.ok for result in cluster.delete("5[]", array=True)] == [True] * 3
    assert not any("5[]" in call for call in standins.calls("qstat"))

    [new] = cluster.submit(JobSpec(command="true"))

    assert cluster.job(new).state == "pending"
    assert [cluster.hold(2)[0].ok, cluster.resume(2)[0].ok, cluster.delete(new)[0].ok] == [True] * 3
    with pytest.raises(RefusedError, match="No such job"):
        cluster.job(91)


@pytest.mark.parametrize(
    ("flavour", "setting", "directive", "expected"),
    [
        ("pbspro", None, "", "-A new"),
        ("pbspro", None, "-P old", "-P new"),
        ("pbspro", None, "-P group -A old", "-P group -A new"),
        ("pbspro", "-P", "", "-P new"),
        ("pbspro", "-P", "-P old -A budget", "-P new -A budget"),
        ("pbspro", "-A", "-P group", "-P group -A new"),
        ("torque", "-P", "-P proxy", "-P proxy -A new"),
    ],
)
def test_the_project_goes_by_the_sites_flag(flavour, setting, directive, expected):
    scheduler = BACKENDS[flavour](Answering([""]), Settings(pbs=PbsSettings(project_flag=setting)))
    script = Script("/a.sh", f"#!/bin/sh\n#PBS -N a {directive}\ntrue\n")

    plan = scheduler.plan(Request(line="true", cwd="/", script=script, project="new"))

    assert " ".join(plan.argv[3:]) == expected


def test_the_project_shown_is_the_one_that_is_charged():
    reply = made_up("pbspro", {"7.srv": {"Account_Name": "note", "project": "ab12"}})
    scheduler = BACKENDS["pbspro"](Answering([reply]), Settings(pbs=PbsSettings(project_flag="-P")))

    assert scheduler.details(["7"]).jobs[0].project == "ab12"


@only("pbspro")
def test_old_history_is_not_fetched_for_a_recent_period(cluster, standins):
    change(standins, "9", job_state="F", Exit_status="0", mtime=str(int(time.time()) - 9 * 86400))
    change(standins, "5[1]", job_state="X", Exit_status="0")

    ended = cluster.scheduler.history(cluster.user, datetime.now(timezone.utc) - timedelta(hours=1))

    assert [job.id for job in ended.jobs] == ["3", "5[1]"]
    assert standins.calls("qstat") == [["qstat", "-x", "-t", "-f", "3.srv.example", "5[].srv.example"]]


@only("pbspro")
def test_a_server_that_hides_other_peoples_jobs_is_said_to(cluster, standins):
    standins.set(setup={"query_other_jobs": "False"})
    doctor = connect(standins).scheduler
    doctor.queues()

    for user in (None, "bob"):
        assert "only your own jobs" in cluster.scheduler.listing(user).warnings[0]
    assert cluster.scheduler.listing(cluster.user).warnings == []
    assert "only your own jobs" in doctor.limitations()[0]
    with pytest.raises(SchedulerError, match="not allowed to see job 4"):
        connect(standins).job(4)
    with pytest.raises(RefusedError, match="No such job"):
        cluster.job(91)


@only("torque")
def test_a_busy_torque_is_polled_for_ones_own_jobs_alone(cluster, standins):
    standins.set(setup={"total_jobs": "30000"})
    first = cluster.scheduler.listing(cluster.user)

    assert cluster.scheduler.listing(cluster.user).jobs == first.jobs
    assert standins.calls()[-1] == ["qstat", "-t", "-f", "-x", *(f"{i}.srv.example" for i in ("1", "2", "3", "5[]"))]
