"""Trouble that a job's state does not show. The log lines are made up."""

from datetime import timedelta

import pytest

from oartui.diagnosis.flags import flags_of
from oartui.diagnosis.gather import gather
from oartui.model.job import LogEnd
from tests.support.fake import NOW, job

HOUR = timedelta(hours=1)


def flags(lines, quiet_minutes=0, state="running", ran=2 * HOUR):
    text = "\n".join(lines)
    log = LogEnd(tuple(lines), NOW.timestamp() - 60 * quiet_minutes, is_whole=True, size=len(text) + 1)
    subject = job(1, state, started=NOW - ran, walltime=3 * HOUR)
    return flags_of(subject, gather(subject, log, log), NOW)


def test_silence_is_judged_by_the_logs_own_rhythm():
    brisk = [f"step {n} ok" for n in range(400)]
    slow = [f"step {n} ok" for n in range(6)]

    assert flags(brisk, quiet_minutes=20) == ["silent"]
    assert flags(brisk, quiet_minutes=2) == []
    assert flags(slow, quiet_minutes=20) == []


def test_a_log_that_never_had_a_rhythm_or_has_left_its_loop_is_not_silent():
    afterwards = ["training is over", "now", "the final", "evaluation", "begins"]

    assert flags(["starting"], quiet_minutes=100) == []
    assert flags([*(f"step {n} ok" for n in range(400)), *afterwards], quiet_minutes=20) == []


@pytest.mark.parametrize(
    ("last", "expected"),
    [
        ("loss=nan", ["nan"]),
        ("loss=inf", ["nan"]),
        ("loss=0.1 best_loss=inf", []),
        ("loss=0.1 grad_norm=nan", []),
        ("loss=0.1 replacing nan values", []),
    ],
)
def test_nan_is_for_a_metric_that_should_be_a_number(last, expected):
    assert flags(["loss=0.9", "loss=nan", "loss=0.5", last]) == expected


@pytest.mark.parametrize(("done", "expected"), [(50, ["overrun"]), (80, [])])
def test_overrun_is_for_a_forecast_past_the_walltime(done, expected):
    assert flags([f"step {n}/100" for n in range(1, done + 1)]) == expected


def test_a_resumed_count_goes_by_what_this_run_has_done():
    assert flags([f"step {n}/1000" for n in range(800, 821)]) == ["overrun"]
