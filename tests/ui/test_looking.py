from datetime import timedelta

from oartui.model.job import Event
from tests.support.driving import driven
from tests.support.fake import NOW, Fake, job


def with_logs(tmp_path, out, err="", **fields):
    (tmp_path / "out").write_text(out)
    (tmp_path / "err").write_text(err)
    return job(1, workdir=str(tmp_path), stdout=str(tmp_path / "out"), stderr=str(tmp_path / "err"), **fields)


async def test_the_detail_pane_tells_the_jobs_story():
    ended = job(
        2,
        "failed",
        signal=11,
        reason="killed by SIGSEGV",
        started=NOW - timedelta(hours=1),
        walltime=timedelta(hours=2),
        hosts=("n1",),
        total_cores=4,
        requested="nodes=1/core=4",
        command="./run.sh",
        workdir="/data",
        depends_on=("1",),
        events=(Event(NOW, "SWITCH", "changed state"),),
    )
    async with driven(Fake(ended), size=(160, 48)) as user:
        await user.shows(
            "Failed: killed by SIGSEGV.", "55 min of 2 h", "4 cores on n1", "nodes=1/core=4", "./run.sh", "/data",
            "13:00, an hour ago (waited 1 h)", "After      1", "14:00 SWITCH: changed state",
        )  # fmt: skip


async def test_the_log_pane_follows_without_a_key_and_switches_streams(tmp_path):
    async with driven(Fake(with_logs(tmp_path, "first\n", "\x1b[31mwarning\x1b[0m\n"))) as user:
        await user.shows("first")
        with open(tmp_path / "out", "a") as log:
            log.write("\r 10%\r 71%")
        await user.shows(" 71%")
        assert "10%" not in user.text
        await user.press("e")
        await user.shows("stderr err", " warning")


async def test_the_full_screen_log_scrolls_pauses_and_follows_again(tmp_path):
    async with driven(Fake(with_logs(tmp_path, "".join(f"line {n}.\n" for n in range(1000))))) as user:
        await user.press("enter")
        await user.shows("line 999.", "following")
        await user.press("g", "space", "j")
        await user.shows("line 23.", "paused")
        assert "line 22." not in user.text
        await user.press("F")
        await user.shows("line 999.", "following")


async def test_no_log_is_shown_under_another_job(tmp_path):
    async with driven(Fake(with_logs(tmp_path, "secret\n"), job(2, "pending"))) as user:
        await user.shows("secret")
        await user.press("j")
        assert "secret" not in user.text
        await user.shows("the job has not started")


async def test_fields_script_commands_and_help_each_have_a_screen(tmp_path):
    (tmp_path / "run.sh").write_text("#!/bin/sh\necho from the script\n")
    fake = Fake(job(1, command="./run.sh 5", workdir=str(tmp_path)))
    fake.transport.journal.begin(["fakedel", "a b"], changes=True).finish("exit 1", "no such job")
    async with driven(fake) as user:
        for key, text in (
            ("i", "fake_field"),
            ("v", "2 echo from the script"),
            ("@", "fakedel 'a b'"),
            ("?", "Filter"),
        ):
            await user.press(key)
            await user.shows(text)
            await user.press("q")
        assert user.app.screen is user.jobs
