"""Logs are renamed before a rerun would overwrite them."""

import os
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from oartui.model.errors import InputError
from oartui.model.log_names import kept_names, label_of
from oartui.model.spec import Plan
from oartui.rerun.logs import logs_to_set_aside, set_logs_aside
from tests.support.fake import Fake, job
from tests.support.log_files import ago, write_log, writer_of

ENDED = ago(hours=3)


def plan_for(*paths):
    return Plan(argv=("fakesub",), workdir="/", logs=tuple(map(str, paths)))


def contents(folder):
    return {path.name: path.read_text() for path in folder.iterdir()}


@pytest.fixture
def log(tmp_path):
    return write_log(tmp_path / "train.log", "first", ENDED)


def test_a_log_is_renamed_after_its_job_once(log):
    old = writer_of(log, 4402, ENDED)
    arguments = ([old], plan_for(log, log), Fake(old))

    foretold = logs_to_set_aside(*arguments)
    assert contents(log.parent) == {"train.log": "first"}
    told = set_logs_aside(*arguments)

    assert foretold == ["train.log will be renamed train.4402.log, so that the new job does not overwrite it."]
    assert told == ["train.log was renamed train.4402.log, so that the new job does not overwrite it."]
    assert set_logs_aside(*arguments) == []
    assert contents(log.parent) == {"train.4402.log": "first"}


def test_a_file_that_has_the_new_name_is_not_replaced(log):
    old = writer_of(log, 7, ENDED)
    log.with_name("train.7.log").write_text("mine")

    set_logs_aside([old], plan_for(log), Fake(old))

    assert contents(log.parent) == {"train.7.log": "mine", "train.7-2.log": "first"}


def test_a_log_that_a_later_job_has_written_is_named_after_that_job(tmp_path):
    log = write_log(tmp_path / "train.log", "second", ago(hours=1))
    old = writer_of(log, 7, ENDED)

    set_logs_aside([old], plan_for(log), Fake(old, writer_of(log, 9, ago(hours=1))))

    assert contents(tmp_path) == {"train.9.log": "second"}


def test_a_log_of_no_known_job_is_named_after_its_date(tmp_path):
    written = ago(hours=1)
    log = write_log(tmp_path / "train.log", "by hand", written)
    old = writer_of(log, 7, ENDED)

    set_logs_aside([old], plan_for(log), Fake(old))

    assert contents(tmp_path) == {f"train.{written:%Y%m%dT%H%M%S}Z.log": "by hand"}


def test_a_rerun_that_overwrites_nothing_asks_the_scheduler_nothing(log):
    old = writer_of(log, 7, ENDED)
    fake = Fake(old)
    log.with_name("sink").symlink_to(os.devnull)

    assert set_logs_aside([old], plan_for(os.devnull, log.with_name("sink"), log.with_name("%j.log")), fake) == []
    assert fake.calls == []


def test_a_log_that_cannot_be_renamed_is_an_error(tmp_path):
    log = write_log(tmp_path / ("x" * 251 + ".log"), "first", ENDED)
    old = writer_of(log, 7, ENDED)

    with pytest.raises(InputError, match="cannot be renamed: File name too long"):
        set_logs_aside([old], plan_for(log), Fake(old))

    assert log.read_text() == "first"


def test_the_logs_of_many_tasks_take_a_few_remote_commands_and_one_sentence(tmp_path):
    logs = [write_log(tmp_path / f"out {n}.txt", str(n), ENDED) for n in range(600)]
    tasks = [writer_of(log, f"5_{n}", ENDED, array_id="5", array_index=n) for n, log in enumerate(logs)]
    fake = Fake()
    fake.transport.is_local = False
    fake.transport.stat = None

    told = set_logs_aside(tasks, plan_for(*logs), fake)

    assert told == [
        "out 0.txt was renamed out 0.5_0.txt, and 599 more logs likewise, so that the new job does not overwrite them."
    ]
    assert contents(tmp_path) == {f"out {n}.5_{n}.txt": str(n) for n in range(600)}
    assert len(fake.transport.command_log.entries()) == 6


@pytest.mark.parametrize(
    ("job_id", "label"), [("12", "12"), ("12_3", "12_3"), ("12[3].pbs01", "12_3"), ("12.3", "12_3"), ("Moab.12", "12")]
)
def test_an_id_becomes_a_plain_part_of_a_name(job_id, label):
    assert label_of(job(job_id)) == label


@given(st.text("ab./-", min_size=1).filter(lambda name: name.rpartition("/")[2].strip(".")))
def test_a_renamed_log_stays_in_its_folder_under_another_name(name):
    path = f"/work/{name}"
    names = kept_names(path, "7")
    first, second = next(names), next(names)

    assert len({path, first, second}) == 3
    assert Path(path).parent == Path(first).parent == Path(second).parent
