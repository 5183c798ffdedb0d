"""A job is never judged by a log that a later job has written, and finds its own after a rerun."""

from dataclasses import replace
from datetime import timedelta

import pytest

from oartui.logs.finder import FoundLog
from oartui.model.errors import RefusedError, SchedulerError
from oartui.model.needle import Needle
from oartui.model.spec import Plan
from oartui.rerun.logs import set_logs_aside
from tests.support.driving import driven
from tests.support.fake import NOW, Fake, job
from tests.support.log_files import ago, write_log, writer_of

ENDED = ago(hours=3)
SECOND = timedelta(seconds=1)
FIRST = "epoch=1 loss=9.5\nepoch=2 loss=9\nValueError: first\n"
LATER = "epoch=1 loss=0.5\nepoch=2 loss=0.25\nTraceback (most recent call last):\nKeyError: 'label'\n"


@pytest.fixture
def log(tmp_path):
    return tmp_path / "train.log"


def found_for(old, fake):
    return fake.cluster().files.finder.find(old, old.stdout)


def warned(fake):
    cluster = fake.cluster()
    cluster.warnings = []
    cluster.on_warning = cluster.warnings.append
    return cluster


def hits(cluster, *jobs):
    return [(hit.job.id, hit.line) for batch in cluster.files.grep(jobs, Needle("Error"), 9) for hit in batch.hits]


def test_no_reader_takes_a_later_jobs_log_for_the_earlier_ones(log):
    old, new = writer_of(log, 1, ENDED), writer_of(log, 2, ago(hours=1), "failed", exit_code=1)
    write_log(log, LATER, new.ended)
    fake = Fake(old, new)

    insight = fake.cluster().insight(old)
    curves = fake.cluster().files.curve_reader({}).read(old)
    cluster = warned(fake)

    assert (insight.diagnosis, insight.metrics) == (None, {})
    assert insight.log_problems == ("train.log was overwritten by job 2.",)
    assert (curves.by_name, curves.problem) == ({}, "Job 1: train.log was overwritten by job 2.")
    assert [result.metrics.get("loss") for result in cluster.results([1, 2])] == [None, 0.25]
    assert cluster.warnings == ["Job 1: train.log was overwritten by job 2."]
    assert hits(fake.cluster(), old, new) == [("2", "KeyError: 'label'")]
    with pytest.raises(RefusedError, match="was overwritten by job 2"):
        fake.cluster().read_log(1)


@pytest.mark.parametrize("is_name_taken", [False, True])
def test_every_reader_opens_a_log_that_a_rerun_has_renamed(log, is_name_taken):
    old = writer_of(log, 1, ENDED, "failed", exit_code=1)
    write_log(log, FIRST, ENDED)
    if is_name_taken:
        log.with_name("train.1.log").write_text("loss=7\n")
    set_logs_aside([old], Plan(argv=(), workdir="/", logs=(str(log),)), Fake(old))
    log.write_text(LATER)
    fake = Fake(old)
    cluster = fake.cluster()

    assert cluster.insight(old).diagnosis.evidence == "ValueError: first"
    assert cluster.files.curve_reader({}).read(old).by_name["loss"].points[-1][1] == 9
    assert hits(cluster, old) == [("1", "ValueError: first")]
    assert fake.calls == []
    assert cluster.read_log(1) == FIRST
    assert cluster.results(1)[0].metrics["loss"] == 9


def test_another_file_with_the_name_of_a_renamed_log_is_not_the_jobs(log):
    old = writer_of(log, 1, ENDED)
    write_log(log, FIRST, ENDED)
    log.with_name("train.1.log").write_text("mine")

    assert found_for(old, Fake(old)) == FoundLog(str(log))


@pytest.mark.parametrize(
    ("name", "written"),
    [("train.log", ENDED + SECOND / 2), ("slurm-4402.out", ago()), ("train.o4402", ago()), ("4402/out", ago())],
)
def test_an_ordinary_log_costs_no_query_even_if_one_with_the_jobs_id_was_touched(tmp_path, name, written):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    old = replace(writer_of(write_log(tmp_path / name, FIRST, written), 4402, ENDED), workdir=str(tmp_path))
    fake = Fake(old)

    assert found_for(old, fake) == FoundLog(old.stdout)
    assert fake.calls == []


@pytest.mark.parametrize(
    ("name", "late", "fields", "problem"),
    [
        ("train.log", timedelta(minutes=2), {}, None),
        ("train.log", timedelta(minutes=30), {"logs_come_late": True}, None),
        ("slurm-7.out", timedelta(hours=2), {}, None),
        ("train.log", timedelta(minutes=30), {}, "train.log was written after this job ended."),
        ("out_7.txt", timedelta(hours=2), {"array_index": 7}, "out_7.txt was written after this job ended."),
    ],
)
def test_without_a_later_job_only_a_much_later_date_counts(tmp_path, name, late, fields, problem):
    old = writer_of(write_log(tmp_path / name, FIRST, ENDED + late), 7, ENDED, **fields)

    assert found_for(old, Fake(old)) == FoundLog(old.stdout, problem)


def test_a_file_servers_fast_clock_does_not_disown_a_fresh_log(log):
    old = writer_of(write_log(log, FIRST, ago(minutes=-20)), 1, ago(seconds=5))

    assert found_for(old, Fake(old)) == FoundLog(str(log))


@pytest.mark.parametrize("date", [ENDED + 3 * SECOND, ENDED + SECOND / 2, ENDED - 60 * SECOND])
def test_a_job_that_began_right_after_is_found_even_by_a_slow_clock(log, date):
    old, new = writer_of(log, 1, ENDED, ran=SECOND), writer_of(log, 2, ENDED, ran=0 * SECOND)
    write_log(log, LATER, date)

    assert found_for(old, Fake(old, new)) == FoundLog(None, "train.log was overwritten by job 2.")
    assert found_for(new, Fake(old, new)) == FoundLog(str(log))


def test_a_later_job_that_has_not_written_yet_takes_nothing_away(log):
    old = writer_of(write_log(log, FIRST, ENDED + 5 * SECOND), 1, ENDED, logs_come_late=True)
    others = job(2, "pending", stdout=str(log)), writer_of(log, 3, ago(), "running", logs_come_late=True)

    assert found_for(old, Fake(old, *others)) == FoundLog(str(log))


def test_a_running_job_has_no_progress_from_a_log_that_another_took_over(log):
    log.write_text("Epoch 9/10\n")
    cluster = Fake(writer_of(log, 1, ago(hours=1), "running"), writer_of(log, 2, ago(), "running")).cluster()

    old, new = map(cluster.insight, cluster.jobs())

    assert (old.last_line, new.last_line) == (None, "Epoch 9/10")
    assert old.log_problems == ("train.log was overwritten by job 2 while this job ran, and mixes the two.",)


def test_a_log_that_is_named_after_the_array_is_not_each_tasks_own(tmp_path):
    log = write_log(tmp_path / "4402.out", LATER, ago(hours=1))
    first = writer_of(log, "4402_1", ENDED, array_id="4402", array_index=1)
    second = writer_of(log, "4402_2", ago(hours=1), array_id="4402", array_index=2)

    assert found_for(first, Fake(first, second)) == FoundLog(None, "4402.out was overwritten by job 4402_2.")


def test_a_log_that_a_later_job_added_to_can_be_read_but_says_nothing_of_the_earlier_job(log):
    old = writer_of(write_log(log, FIRST + LATER, ago(hours=1)), 1, ENDED)
    fake = Fake(old, writer_of(log, 2, ago(hours=1)))
    fake.appends_to_logs = lambda job: True
    cluster = warned(fake)

    assert cluster.insight(old).metrics == {}
    assert cluster.read_log(1) == FIRST + LATER
    assert cluster.warnings == ["train.log also holds the output of job 2, which started later."]


def test_a_job_that_never_ran_is_not_given_the_file_at_its_path(log):
    never_ran = job(1, "cancelled", stdout=str(write_log(log, LATER, NOW)), workdir=str(log.parent))

    assert Fake().cluster().insight(never_ran).metrics == {}


def test_during_an_outage_a_late_log_is_not_trusted(log):
    old = writer_of(write_log(log, LATER, ENDED + 9 * SECOND), 1, ENDED)
    fake = Fake(old)
    fake.error = SchedulerError("down")

    assert found_for(old, fake).problem == "train.log was written after this job ended."


def test_one_search_serves_all_the_tasks_of_an_array(tmp_path):
    logs = [write_log(tmp_path / f"out_{n}.txt", FIRST, ENDED + 9 * SECOND) for n in range(50)]
    tasks = [writer_of(log, 100 + n, ENDED) for n, log in enumerate(logs)]
    fake = Fake(*tasks)

    assert len(hits(fake.cluster(), *tasks)) == 50
    assert [call[0] for call in fake.calls] == ["listing", "history", "details"]


async def test_the_screen_shows_each_job_its_own_log_or_says_who_overwrote_it(log):
    times = [NOW - timedelta(minutes=minutes) for minutes in (30, 20, 10)]
    write_log(log.with_name("train.1.log"), "words of the first\n", times[0])
    write_log(log, "words of the third\n", times[2])
    async with driven(Fake(*(writer_of(log, n, ended) for n, ended in enumerate(times, 1))), size=(120, 30)) as user:
        await user.shows("words of the third")
        await user.press("j")
        await user.shows("train.log was overwritten by job 3.")
        assert "words of" not in user.text
        await user.press("j")
        await user.shows("words of the first", "train.1.log")
