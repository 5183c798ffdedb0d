"""The notes that the first release wrote, run on the stand-ins, stay readable. Never change the samples."""

import os
import shutil

import pytest

from oartui.cluster.cluster import Cluster
from oartui.model.errors import RefusedError
from oartui.settings.values import Settings
from oartui.transport.local import LocalTransport
from tests.support.labs import ROOT
from tests.support.pbs_replies import BACKENDS
from tests.support.pbs_standins import install

FOLDER = "/tmp/study"


@pytest.fixture(params=BACKENDS)
def standins(request, tmp_path, monkeypatch):
    """A server that has forgotten every job of the sample."""
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    shutil.copytree(ROOT / "tests" / "data" / "stored" / f"{request.param}-1", LocalTransport().state_folder)
    standins = install(tmp_path, request.param)
    standins.forget(*standins.state["jobs"])
    return standins


@pytest.fixture
def cluster(standins):
    return Cluster(BACKENDS[standins.flavour](LocalTransport(), Settings()))


def test_jobs_that_were_only_listed_keep_their_logs(cluster, standins):
    job = cluster.job(1)

    assert (job.name, job.queue, job.workdir, job.finished) == ("train", "workq", FOLDER, True)
    assert (job.stdout, job.stderr) == (f"{FOLDER}/train.o1", f"{FOLDER}/train.e1")
    assert cluster.job("5[3]").stdout == f"{FOLDER}/sweep.o5{'.' if standins.flavour == 'pbspro' else '-'}3"
    with pytest.raises(RefusedError, match="No such job"):
        cluster.job("5[4]")


def test_a_command_is_recovered_from_either_kind_of_note(cluster):
    job = cluster.job(100)

    for spec in (cluster.past.recover(job).spec, cluster.backend.recover(job).spec):
        assert (spec.command, spec.name, spec.cores, spec.stdout) == ("echo first", "first", 2, "first.log")
    assert [spec.name for spec in cluster.past.latest(5)] == ["scan", "first"]


def test_a_task_keeps_its_number_and_its_script(cluster, standins):
    task = cluster.job("101[3]" if standins.flavour == "pbspro" else "101[9]")
    spec = cluster.backend.recover(task).spec

    assert (spec.script, spec.args, spec.options[0]) == (f"{FOLDER}/run.sh", ("a b",), "-m n")
    assert cluster.past.recover(task).spec.array == [9]


@pytest.mark.parametrize("standins", ["moab"], indirect=True)
def test_moab_does_not_check_again_a_job_that_the_release_checked(cluster, standins):
    submitted = str(int(cluster.job(1).submitted.timestamp()))
    with standins.editing() as state:
        state["jobs"]["1"] = state["usual"] | {"State": "Running", "SubmissionTime": submitted, "StartTime": submitted}

    [job] = cluster.backend.listing(cluster.user).jobs

    assert (job.detailed, job.stdout) == (True, f"{FOLDER}/train.o1")
