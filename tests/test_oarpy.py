import json
import time
from datetime import datetime, timedelta, timezone

import pytest

from oartui.oarpy import _oar, oarjob, oarshell, timeutils
from oartui.oarpy.oarjob import Job, JobFactory
from oartui.oarpy.oarresource import Resource, str2walltime, walltime2str
from tests.support.recorded_oar import VERSIONS, RecordedOar


@pytest.fixture
def on(monkeypatch):
    def use(version, **options):
        oar = RecordedOar(version, **options)
        cluster = oar.cluster()
        monkeypatch.setattr(_oar, "cluster", lambda: cluster)
        return oar

    return use


def test_the_printed_forms():
    resource = Resource(host=1, cpu=2, core=2, gpu=True, mem_core_mb=8000)

    assert str(resource) == "-l nodes=1/cpu=2/core=2 -p \"gpu='YES' and mem_core_mb>=8000\""
    assert (resource.cores, resource.memory) == (4, 32000)
    assert str(JobFactory(command="ls")) == "-n OAR -O %jobname%.%jobid%.stdout -E %jobname%.%jobid%.stderr ls"
    assert (walltime2str(timedelta(hours=30, seconds=0.6)), str2walltime("1:2:3").seconds) == ("30:00:01", 3723)
    assert (bool(Resource()), Resource() == None, Job(5) == None) == (False, False, False)  # noqa: E711


@pytest.mark.parametrize(
    "text",
    [
        "-l nodes=1/cpu=2,walltime=00:30:00 -p \"gpu='YES' and mem_core_mb>=8000 and cpu_vendor='INTEL'\"",
        "-p host='node-1.site'",
        "-p \"note='it''s' and host LIKE 'a%'\"",
        "-l nodes=1/gpu=2",
        "-p \"a='1' or b='2'\"",
    ],
)
def test_a_command_line_comes_back_as_it_was(text):
    assert Resource.from_cli(f"oarsub {text} ./run.sh").cli_string == text


def test_from_cli_gives_numbers_and_skips_oars_own_additions():
    resource = Resource.from_cli("-l core=4,walltime=2:00", "(desktop_computing = 'NO') AND cpu_vendor='AMD'")

    assert (resource.cores, resource.walltime, resource.properties) == (
        4,
        timedelta(hours=2),
        {"cpu_vendor": ("=", "AMD")},
    )
    assert not Resource.from_cli("oarsub -l")


@pytest.mark.parametrize(
    "bad", [{"gpu": 2}, {"core": "four"}, {"vendor": "ab"}, {"vendor": ("= 1 or 1 =", 1)}, {"a b": ("=", 1)}]
)
def test_a_bad_value_is_rejected_by_name_at_once(bad):
    with pytest.raises(ValueError, match=next(iter(bad))):
        Resource(**bad)


def test_ids_compare_as_numbers():
    assert sorted({Job("10"), Job(9), Job("9")}) == [Job(9), Job(10)]


def test_times_are_instants_in_a_zone_with_summer_time(monkeypatch):
    monkeypatch.setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3")
    time.tzset()
    twice = datetime(2026, 10, 25, 1, 30, tzinfo=timezone.utc).timestamp()

    assert timeutils.totimestamp(timeutils.epoch) == 0
    for stamp, offset in ((twice - 3600, 2), (twice, 1)):
        moment = timeutils.fromtimestamp(stamp)
        assert (moment.hour, moment.utcoffset().seconds // 3600, timeutils.totimestamp(moment)) == (2, offset, stamp)


@pytest.mark.parametrize(("version", "has_json"), [*((version, True) for version in VERSIONS), ("2.5.9", False)])
def test_every_version_gives_the_keys_of_oar_2_5(on, version, has_json):
    on(version, has_json=has_json)
    job = Job("2")

    assert (job.status, job.exit_code, job["Job_Id"], job["owner"], job["nope"]) == (
        "Terminated",
        768,
        2,
        "alice",
        None,
    )
    assert set(job.stats) == set(json.loads(RecordedOar("2.5.9").file("finished-full.json").stdout)["2"])
    assert job["submissionTime"] <= job["startTime"] <= job["stopTime"]
    assert job.time_enqueued == job["startTime"] - job["submissionTime"]
    assert str(job).startswith(
        "Job(2)\n name = exit3\n project = default\n state = Terminated\n owner = alice\n runtime = 0:"
    )
    assert (job.stdout_file, job.log_base) == (f"{job.working_directory}/OAR.exit3.2.stdout", "OAR.%jobname%.%jobid%")


def test_fixed_stats_asks_once_and_thaws_after_an_error(on):
    oar, job = on("2.5.9"), Job(11)
    with pytest.raises(KeyError), job.fixed_stats(), job.fixed_stats():
        assert (job.is_running, job.name, job.resource.cores, len(oar.sent)) == (True, "train", 2, 1)
        raise KeyError

    assert job.is_running and len(oar.sent) == 2


def test_an_unknown_job_is_harmless_but_an_outage_raises(on):
    oar = on("2.5.9")
    unknown = Job(9999)
    unknown.wait(silent=True)
    assert (str(unknown), unknown.stdout, Job(0).exists, Job(None).stats) == ("Job(non existing 9999)", None, False, {})

    oar.replies["oarstat"] = oar.file("database-down.txt")
    for query in (lambda: unknown.exists, lambda: str(unknown), lambda: oarjob.search(name="x")):
        with pytest.raises(RuntimeError, match="DB connection error"):
            query()


def test_waiting_returns_after_its_timeout_with_a_warning(on, caplog):
    on("2.5.9")

    Job(13).wait({"Running", "toLaunch"}, timeout=0)

    assert [record.name for record in caplog.records] == ["oarpy"]
    with pytest.raises(ValueError, match="states must be"):
        Job(13).wait("Done")


@pytest.mark.parametrize("version", VERSIONS)
def test_every_version_accepts_what_is_submitted_and_searched(on, version):
    oar = on(version)
    oar.replies["oarsub"] = oar.file("submit-ok.txt")

    assert oarjob.submit(hold=True, command="ls -l", name="x", core=2, gpu=True) == Job(1)
    assert oarjob.search() == []
    oarjob.search(name="it's", start=timeutils.fromtimestamp(100))
    assert "job_name='it''s' AND start_time>='100'" in oar.sent[-1][-1]


@pytest.mark.parametrize("version", VERSIONS)
def test_the_commands_give_oars_own_replies_on_every_version(on, version):
    oar = on(version)
    oar.has_command = lambda program: program.startswith("oar")
    oar.replies["oarsub"] = oar.file("submit-ok.txt")

    assert (oarshell.oarinstalled(), oarshell.execute("qsub")) == (True, (None, None, 2))
    assert (oarshell.jobstatus(2), oarshell.jobstatus(9999)) == ("Terminated", None)
    assert (oarshell.jobstats(2)[0]["exit_code"], oarshell.jobstats(9999)[0]) == (768, {})
    assert oarshell.oarsub("--hold", "true")[::2] == (1, 0)
    oar.replies["oarsub"] = oar.file("submit-bad-queue.txt")
    assert oarshell.oarsub("-q", "nope", "true")[0] == 0
    with pytest.raises(RuntimeError, match="not a job id"):
        oarshell.jobdel("--sql=1=1")


def test_the_words_of_a_command_line():
    words = oarshell.cli_str2args(oarshell.cli_args2str("-n", "my run", "-k", "-l"))

    assert [oarshell.cli_getarg(words, flag) for flag in ("-n", "-k", "-l", "-q")] == ["my run", "", "", ""]
