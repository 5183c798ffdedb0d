"""Who ended a job that never ran, on replies recorded from OpenPBS 23.06.06 and Torque 6.1.3."""

import pytest

from oartui.model.cause import Cause
from oartui.model.job import State
from tests.support.captures import recorded
from tests.support.pbs_replies import answering

FOLDERS = {"pbspro": "openpbs-23.06.06", "torque": "torque-6.1.3.h5"}


def recorded_job(flavour, name, job_id):
    [job] = answering(flavour, recorded(FOLDERS[flavour], name).stdout).details([job_id]).jobs
    return job


@pytest.mark.parametrize(
    ("flavour", "name", "job_id", "awaited"),
    [
        ("pbspro", "show-pipeline-failed.out", "21", "20"),
        ("pbspro", "show-pipeline-failed.out", "22", "21"),
        ("pbspro", "show-retried.out", "91", "90"),
        ("torque", "show-pipeline-failed.xml", "20", "19"),
        ("torque", "show-pipeline-failed.xml", "21", "20"),
    ],
)
def test_a_job_that_the_server_removed_names_its_dependency_and_never_started(flavour, name, job_id, awaited):
    job = recorded_job(flavour, name, job_id)

    assert (job.state, job.cause, job.depends_on, job.started) == (State.CANCELLED, Cause.REMOVED, (awaited,), None)


@pytest.mark.parametrize(
    ("flavour", "name", "job_id"),
    [
        ("pbspro", "show-deleted-held.out", "7"),
        ("pbspro", "show-deleted-waiting.out", "9"),
        ("torque", "show-dependant-deleted-by-user.xml", "35"),
    ],
)
def test_a_job_that_its_owner_deleted_is_told_apart(flavour, name, job_id):
    job = recorded_job(flavour, name, job_id)

    assert (job.state, job.cause) == (State.CANCELLED, Cause.DELETED)
