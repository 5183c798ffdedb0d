"""Orders on made-up replies."""

import pytest

from oartui.model.action import Action
from oartui.model.errors import SchedulerError
from tests.support.pbs_replies import BACKENDS, answering, made_up

OPERATORS_ONLY = "is under a hold that only an operator can release"


def record(flavour, fields):
    return made_up(flavour, {"7" if flavour == "moab" else "7.srv": fields})


@pytest.mark.parametrize(
    ("flavour", "fields", "words"),
    [
        ("pbspro", {"job_state": "H", "Hold_Types": "o"}, OPERATORS_ONLY),
        ("torque", {"job_state": "H", "Hold_Types": "s"}, OPERATORS_ONLY),
        ("moab", {"State": "SystemHold"}, OPERATORS_ONLY),
        ("moab", {"State": "BatchHold"}, OPERATORS_ONLY),
        ("pbspro", {"job_state": "S"}, "is suspended, and only an operator can resume it"),
        ("pbspro", {"comment": "Can Never Run: Too big"}, "is not held: can never run: too big"),
        ("pbspro", {"job_state": ""}, "not sent: its record cannot be read"),
    ],
)
def test_a_release_that_cannot_work_is_not_sent(flavour, fields, words):
    scheduler = answering(flavour, record(flavour, fields))

    [result] = scheduler.act(Action.RESUME, ["7"])

    assert (result.ok, result.message, len(scheduler.transport.calls)) == (False, words, 1)


def test_the_users_own_hold_is_released_beside_an_operators():
    scheduler = answering("pbspro", record("pbspro", {"job_state": "H", "Hold_Types": "uo"}), "")

    assert scheduler.act(Action.RESUME, ["7"])[0].ok
    assert scheduler.transport.calls[-1] == ["qrls", "7"]


def test_a_hidden_job_is_someone_elses():
    [result] = answering("pbspro", (159, "", "qstat: Unauthorized Request  7.srv\n")).act(Action.DELETE, ["7"])

    assert (result.ok, result.message) == (False, "belongs to someone else")


@pytest.mark.parametrize("flavour", BACKENDS)
@pytest.mark.parametrize(
    ("reply", "is_in_doubt"),
    [((1, "", "End of File\n"), True), ((-9, "", ""), True), ((1, "", "cannot connect to server s\n"), False)],
)
def test_an_order_that_broke_off_is_in_doubt_and_one_that_never_left_is_not(flavour, reply, is_in_doubt):
    with pytest.raises(SchedulerError) as caught:
        answering(flavour, record(flavour, {}), reply).act(Action.DELETE, ["7"])

    assert ("may still take effect" in str(caught.value)) == is_in_doubt
