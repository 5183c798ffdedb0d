"""On replies recorded from Slurm 22.05.8. Rows that were changed afterwards are called derived."""

import json
import subprocess
from dataclasses import replace
from datetime import datetime, timedelta, timezone

import pytest
from hypothesis import given
from hypothesis import strategies as st

from oartui.cluster.cluster import Cluster
from oartui.model.action import Action
from oartui.model.errors import InputError, ParseError, RefusedError, SchedulerError, UnclearSubmissionError
from oartui.model.job import Usage
from oartui.model.spec import JobSpec, Request, Script
from oartui.monitor.tracker import Tracker
from oartui.schedulers.interface import MOST_TASKS_LISTED
from oartui.schedulers.slurm import values
from oartui.schedulers.slurm.actions import refusals
from oartui.schedulers.slurm.records import Layout, Record
from oartui.schedulers.slurm.scheduler import Slurm
from oartui.schedulers.slurm.usage import parse_usage
from oartui.settings.values import Settings
from oartui.transport.base import Reply
from tests.support.driving import driven
from tests.support.mutations import damaged
from tests.support.recorded_slurm import BETWEEN, END, RecordedSlurm, capture

LONG_AGO = datetime(2020, 1, 1, tzinfo=timezone.utc)


@pytest.fixture
def site():
    return RecordedSlurm()


@pytest.fixture
def slurm(site):
    return Slurm(site, Settings())


def by_id(listing):
    assert len({job.id for job in listing.jobs}) == len(listing.jobs)
    return {job.id: job for job in listing.jobs}


def listed(slurm):
    return by_id(slurm.listing(None))


def detail(slurm, job_id):
    [job] = slurm.details([job_id]).jobs
    return job


@pytest.mark.parametrize(
    ("job_id", "expected"),
    [
        ("1", ("completed", None, 0, None)),
        ("2", ("failed", "exit 3", 3, None)),
        ("3", ("failed", "killed by SIGSEGV", None, 11)),
        ("4", ("timeout", "hit its walltime", None, 15)),
        ("5", ("cancelled", "deleted", None, None)),
        ("7", ("failed", "could not start: its log could not be opened", None, None)),
        ("8", ("failed", "exit 139 (SIGSEGV?)", 139, None)),
        ("9_3", ("failed", "exit 2", 2, None)),
        ("12", ("running", None, None, None)),
        ("15_10", ("pending", "waits for other tasks of its array", None, None)),
        ("18", ("held", "held", None, None)),
        ("21", ("blocked", "can never start: 2 did not succeed", None, None)),
        ("22", ("blocked", "asks for more time than its partition allows", None, None)),
        ("23", ("pending", "waits for resources", None, None)),
        ("26+1", ("held", "held", None, None)),
    ],
)
def test_each_job_is_shown_as_what_it_was(slurm, job_id, expected):
    job = listed(slurm)[job_id]
    assert (job.state, job.reason, job.exit_code, job.signal) == expected


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({"State": "OUT_OF_MEMORY", "exit_code": "253"}, ("out_of_memory", "ran out of memory", None, None)),
        ({"State": "NODE_FAIL", "exit_code": "1"}, ("node_fail", "one of its nodes failed", None, None)),
        ({"State": "PREEMPTED", "exit_code": "15"}, ("preempted", "gave way to a job of higher priority", None, 15)),
        ({"State": "COMPLETING"}, ("finishing", None, None, None)),
        ({"State": "ZZ"}, ("unknown", None, None, None)),
        ({"exit_code": "3:0"}, ("failed", "exit 3", 3, None)),
        ({"exit_code": "0:9"}, ("failed", "killed by SIGKILL", None, 9)),
        (
            {"NodeList": "", "Reason": "BadConstraints", "exit_code": "1"},
            ("failed", "could not start: no node fits its constraints", None, None),
        ),
    ],
)
def test_derived_states_and_the_exit_codes_of_later_versions(site, slurm, changes, expected):
    site.derive("2", **changes)
    job = listed(slurm)["2"]
    assert (job.state, job.reason, job.exit_code, job.signal) == expected
    assert job.native_state == changes.get("State", "FAILED")


def test_a_derived_out_of_memory_in_accounting_has_no_signal_125(site, slurm):
    site.queue.clear()
    site.accounting["2"].update(State="OUT_OF_MEMORY", ExitCode="0:125")
    job = detail(slurm, "2")
    assert (job.state, job.exit_code, job.signal) == ("out_of_memory", None, None)


def test_forecasts_are_not_taken_for_facts(slurm):
    jobs = listed(slurm)
    assert jobs["12"].started and not jobs["12"].ended
    assert jobs["19"].expected_start - jobs["19"].submitted > timedelta(hours=1)
    assert (jobs["19"].started, jobs["19"].elapsed, jobs["5"].started) == (None, None, None)


def test_resources_dependencies_and_names_are_read(slurm):
    jobs = listed(slurm)
    train = jobs["12"]
    assert (train.total_cores, train.total_memory, train.walltime) == (2, 1 << 30, timedelta(hours=2))
    assert (train.total_gpus, jobs["13"].total_gpus, len(jobs["14"].hosts)) == (None, 1, 2)
    assert jobs["20"].depends_on == ("12", "15")
    assert jobs["24"].name == 'a|b "c"\n12\n'
    assert [job.array_index for job in jobs.values() if job.array_id == "25"] == list(range(0, 31, 5))
    assert train.raw is None
    assert json.loads(json.dumps(detail(slurm, "12").raw))["cpus-per-task"] == "2"
    assert (slurm.version(), slurm.queues()) == ("22.05.8", ["batch", "debug"])


@pytest.mark.parametrize(
    ("stdout", "file"),
    [
        ("/w/slurm-43.out", "/w/slurm-40_3.out"),
        ("/w/slurm-%A_%a.out", "/w/slurm-40_3.out"),
        ("/w/slurm-%j.out", "/w/slurm-43.out"),
        ("/w/o-%j.log", "/w/o-43.log"),
        ("/w/o-%A_%a.log", "/w/o-40_3.log"),
        ("/w/%N-%3a-%%j-%q", "/w/slurm-head-003-%j-%q"),
    ],
)
def test_a_derived_task_has_the_log_that_slurm_writes(site, slurm, stdout, file):
    site.derive("15_1", JobArrayID="40_3", JobID="43", WorkDir="/w", STDOUT=stdout, STDERR="")
    job = listed(slurm)["40_3"]
    assert (job.stdout, job.stderr) == (file, file)


def test_a_log_that_depends_on_the_start_is_unknown_until_then(slurm):
    assert listed(slurm)["15_3"].stdout is None


def test_a_log_keeps_the_name_that_the_job_started_with(site, slurm):
    before = listed(slurm)["12"].stdout
    site.derive("12", Name="renamed")
    assert (listed(slurm)["12"].name, listed(slurm)["12"].stdout) == ("renamed", before)


def test_a_later_process_knows_what_accounting_loses(site, slurm):
    seen = listed(slurm)
    site.queue.clear()
    site.accounting["24"].update(State="CANCELLED by 0")  # derived
    later = by_id(Slurm(site, Settings()).history("alice", LONG_AGO))
    assert later["9_2"].stdout == seen["9_2"].stdout == "/tmp/work/slurm-9_2.out"
    assert (later["8"].exit_code, later["24"].name) == (139, seen["24"].name)
    assert (later["6"].reason, later["24"].reason) == ("deleted by alice", "deleted by root")
    assert (later["4"].state, later["4"].exit_code, later["3"].signal) == ("timeout", None, 11)
    assert "12" not in later


def test_history_does_not_hold_the_records_of_a_long_queue_all_at_once(site, slurm, monkeypatch):
    site.queue = {str(n): {**site.queue["12"], "JobArrayID": str(n), "JobID": str(n)} for n in range(100, 200)}
    read, held, counts = Layout.queue_record, set(), []

    class Counted(Record):
        def __del__(self):
            held.discard(self.id)

    def counted(*arguments):
        record = Counted(*read(*arguments))
        held.add(record.id)
        counts.append(len(held))
        return record

    monkeypatch.setattr(Layout, "queue_record", counted)
    slurm.history(None, LONG_AGO)
    assert len(counts) == 100 and max(counts) < 5


def test_a_steady_refresh_is_one_call_and_changes_nothing(site, slurm):
    tracker = Tracker(slurm, None)
    now = listed(slurm)["12"].started
    tracker.list_jobs(now)
    site.derive("12", TimeUsed="59:00")
    site.sent.clear()
    tracker.changed = False
    tracker.list_jobs(now)
    tracker.fetch(list(tracker.jobs), now + timedelta(hours=1), refresh=True)
    assert ([argv[0] for argv in site.sent], tracker.changed, tracker.needs_history) == (["squeue"], False, False)


async def test_the_app_shows_the_queue(slurm):
    async with driven(slurm, size=(120, 50)) as app:
        await app.shows("Slurm", "train", "sweep ×10", "can never start")


def test_an_unreadable_row_costs_that_row(site, slurm):
    del site.queue["12"]["QOS"]
    listing = slurm.listing(None)
    assert (listing.unreadable, len(listing.warnings)) == ({"12"}, 1)
    assert "12" in listing.warnings[0] and "13" in by_id(listing)
    assert not slurm.act(Action.DELETE, ["12"])[0].ok


@pytest.mark.parametrize("name", ["down-squeue", "frozen-squeue", "squeue-unknown-user", "squeue-bad-field"])
def test_a_failed_listing_is_not_an_empty_queue(site, slurm, name):
    site.replies["squeue"] = capture(name)
    with pytest.raises(SchedulerError):
        slurm.listing("alice")
    with pytest.raises(SchedulerError, match="not sent"):
        slurm.act(Action.DELETE, ["12"])
    assert not site.changes


def test_a_reply_that_is_cut_short_is_refused(site, slurm):
    site.replies["squeue"] = Reply("squeue", 0, capture("queue").stdout[:100], "")
    with pytest.raises(ParseError):
        slurm.listing(None)


def test_an_unknown_id_is_left_out(site, slurm):
    site.replies["squeue"] = capture("squeue-unknown")
    assert slurm.details(["99999"]).jobs == []


def test_without_accounting_there_is_less_history_and_a_word_on_why(site, slurm):
    site.replies["sacct"] = capture("accounting-off")
    assert not slurm.limitations()
    assert by_id(slurm.history("alice", LONG_AGO))["2"].exit_code == 3
    assert "no accounting" in slurm.limitations()[0]


def test_with_accounting_down_an_end_is_not_guessed_and_the_queue_still_works(site, slurm):
    site.replies["sacct"] = capture("accounting-down")
    del site.queue["2"]
    with pytest.raises(SchedulerError):
        slurm.history("alice", LONG_AGO)
    listing = slurm.details(["2", "12"])
    assert (list(by_id(listing)), listing.unreadable, slurm.limitations()) == (["12"], {"2"}, [])
    assert [result.ok for result in Cluster(slurm).delete("15", array=True)] == [True] * 10


def test_a_job_that_only_accounting_calls_alive_is_not(site, slurm):
    del site.queue["12"]
    assert slurm.details(["12"]).jobs == []


def test_only_the_named_tasks_are_sent_and_in_one_call(site, slurm):
    ids = ["15", "16", "15_3", "15_4", "15_5", "15_9", "15_11", "2", "26+0", "18"]
    answers = {result.id: result.message for result in slurm.act(Action.DELETE, ids)}
    assert site.changes == [["scancel", "-v", "18", "15_[3-5,9]"]]
    assert list(answers) == ids
    assert "--array" in answers["15"] and "15_1" in answers["16"] and "heterogeneous" in answers["26+0"]
    assert (answers["15_3"], answers["15_11"], answers["2"]) == ("delete requested", "no such job", "has already ended")


@pytest.mark.parametrize(("action", "job_id"), [(Action.HOLD, "12"), (Action.RESUME, "21"), (Action.RESUME, "23")])
def test_what_slurm_would_accept_to_no_effect_is_not_sent(site, slurm, action, job_id):
    assert (slurm.act(action, [job_id])[0].ok, site.changes) == (False, [])


def test_refusals_are_told_by_job():
    gone = {"99999": "no such job", "1": "has already ended"}
    assert refusals(capture("cancel-mixed")) == {**gone, "15": "Access/permission denied"}
    assert refusals(capture("hold-mixed")) == {**gone, "43": "belongs to someone else"}
    assert refusals(capture("release-admin-held")) == {"22": "Access/permission denied"}
    assert refusals(capture("release-finished-array")) == dict.fromkeys(("10_1", "10_2", "10_3"), "has already ended")
    for name in ("down-hold", "down-scancel"):
        with pytest.raises(SchedulerError):
            refusals(capture(name))


def test_the_rest_of_a_derived_huge_array_keeps_its_id_and_can_be_deleted(site, slurm):
    site.derive("15_[3-10%2]", JobArrayID="15_[3-100000%2]")
    jobs = listed(slurm)
    assert sum(job.task_count for job in jobs.values() if job.array_id == "15") == 100_000
    assert jobs["15_rest"].task_count == 99_998 - MOST_TASKS_LISTED
    site.derive("15_[3-100000%2]", JobArrayID="15_[4-100000%2]")
    assert detail(slurm, "15_rest").task_count == jobs["15_rest"].task_count - 1
    assert detail(slurm, "15_99999").state == "pending"
    assert slurm.act(Action.DELETE, ["15_rest"])[0].ok
    [[_, _, *ranges]] = site.changes
    sent = [index for each in ranges for index in values.task_numbers(each[4:-1])]
    assert sent == list(range(4 + MOST_TASKS_LISTED, 100_001))


def test_a_derived_row_that_mixes_held_and_waiting_tasks_is_not_guessed_at(site, slurm):
    site.derive("15_[3-10%2]", Reason="JobArrayTaskLimit,JobHeldUser")
    assert listed(slurm)["15_3"].state == "unknown"
    assert slurm.act(Action.RESUME, ["15_3"])[0].ok


def test_a_rest_that_has_become_single_tasks_counts_for_nothing(slurm):
    rest = detail(slurm, "15_rest")
    assert (rest.finished, rest.task_count) == (True, 0)


def test_usage_is_that_of_the_jobs_own_steps(slurm):
    usage = slurm.usage(listed(slurm)["4"])
    assert usage.peak_memory > 100_000 and usage.cpu_time < timedelta(seconds=1)
    assert slurm.usage(listed(slurm)["12"]).peak_memory > 100_000
    made_up = "7|09:00||1\n7.batch|01:00.500|2G|1\n7.0|1-00:00:00|1024K|1\n7.1|00:00:00||Unknown\n8.0|05:00|9G|1\n"
    assert parse_usage("7", made_up, "7.1|cpu=00:00:30,mem=1K|1K\n") == Usage(timedelta(1, 90.5), 2 << 30)


def test_notations():
    assert values.hosts("r[1-2]n[09-10],login") == ("r1n09", "r1n10", "r2n09", "r2n10", "login")
    minutes = [values.duration(text).total_seconds() / 60 for text in ("5", "5:30", "1:00:00", "1-2", "1-0:30")]
    assert minutes == [5, 5.5, 60, 1560, 1470]
    spellings = ("gpu:2", "gres:gpu:2", "gres/gpu:a100:2", "gres/gpu=2,gres/gpu:a100=2,gres/gpumem=8", "gpu:a,gpu:b")
    assert {values.gpu_count(text) for text in spellings} == {2}


def test_the_hosts_command_prints_a_name_for_each_core():
    made_up = "scontrol() { printf 'a\\nb\\nc\\n'; }; SLURM_JOB_CPUS_PER_NODE='2(x2),1'; "
    printed = subprocess.run(["sh", "-c", made_up + Slurm.hosts_command], capture_output=True, text=True).stdout
    assert printed.split() == ["a", "a", "b", "b", "c"]


def plan(slurm, directives=None, shebang="#!/bin/bash\n", **request):
    script = None if directives is None else Script("/w/job.sh", f"{shebang}{directives}\nwork\n")
    return slurm.plan(Request(line="work", cwd="/w", script=script, **request))


def test_what_is_unset_is_not_sent(slurm):
    planned = plan(slurm, "#SBATCH -t 5 -o logs/%x/%j.out -J a")
    assert (planned.argv, planned.stdin, planned.notes) == (("sbatch", "--parsable", "/w/job.sh"), None, ())
    assert planned.logs == ("/w/logs/a/%j.out",)


@pytest.mark.parametrize(
    ("phrases", "words"),
    [
        (["--mem-per-cpu 2G"], ["--mem-per-cpu=2G"]),
        (["--mem-per-cpu", "2G", "-Hqlong"], ["--mem-per-cpu=2G", "--hold", "--qos=long"]),
        (["--comment=two words"], ["--comment=two words"]),
        (["--exclusive -C 'a -b' --x11 all"], ["--exclusive", "--constraint=a -b", "--x11=all"]),
    ],
)
def test_options_may_be_words_or_phrases(slurm, phrases, words):
    assert list(plan(slurm, "", options=tuple(phrases)).argv[2:-1]) == words


@pytest.mark.parametrize(
    ("directives", "request_", "field"),
    [
        ("#SBATCH --mem = 1G", {}, "script"),
        ("#SBATCH –-mem=1G", {}, "script"),
        ('#SBATCH -J "open', {}, "script"),
        ("#SBATCH --wait", {}, "script"),
        ("#SBATCH --mem=1G --mem-per-cpu=1G", {}, "script"),
        ("#SBATCH -n1\n#SBATCH hetjob\n#SBATCH -n2", {"cores": 2}, "script"),
        ("#SBATCH --ntasks-per-node=2 -c2", {"cores": 3}, "cores"),
        ("#SBATCH -o %j/log", {}, "stdout"),
        ("", {"shebang": "#!bin/bash\n"}, "script"),
        ("", {"options": ("stray",)}, "options"),
        ("", {"options": ("--test-only",)}, "options"),
        ("", {"options": ("--qos",)}, "options"),
        ("", {"queue": "debug", "walltime": timedelta(hours=1)}, "walltime"),
        ("", {"after_ok": ("99999",)}, "after_ok"),
        ("", {"after_ok": ("9",)}, "after_ok"),
    ],
)
def test_what_would_go_wrong_is_refused(slurm, directives, request_, field):
    with pytest.raises(InputError) as refusal:
        plan(slurm, directives, **request_)
    assert refusal.value.field == field


@pytest.mark.parametrize(
    "line",
    [
        "# SBATCH --mem=1G",
        "  #SBATCH --mem=1G",
        "#sbatch --mem=1G",
        "#SBATCH -o $HOME/log",
        "#SBATCH --time=2:30",
        "#SBATCH --mem=16",
        "#SBATCH -J=a",
        "#SBATCH -J a -J b",
        "#PBS -l walltime=1:00:00",
        "set -e\n#SBATCH --mem=1G",
    ],
)
def test_a_directive_that_would_surprise_is_quoted(slurm, line):
    [note] = plan(slurm, line).notes
    assert line.split("\n")[-1].strip() in note


def test_a_walltime_that_the_site_may_allow_gets_a_warning(slurm):
    assert "for ever" in plan(slurm, walltime=timedelta(days=2)).notes[0]


def test_a_job_that_has_succeeded_is_not_waited_for(slurm):
    argv = plan(slurm, after=("2",), after_ok=("1", "12", "15")).argv
    assert "--dependency=afterany:2,afterok:12:15" in argv


@pytest.mark.parametrize(
    ("name", "error", "words"),
    [
        ("submit-refused-partition", RefusedError, "invalid partition specified: nope"),
        ("submit-refused-option", RefusedError, "--nope"),
        ("frozen-sbatch", UnclearSubmissionError, "timed out"),
        ("down-sbatch", SchedulerError, "Unable to contact"),
    ],
)
def test_a_failed_submission_is_told_apart_and_never_repeated(site, slurm, name, error, words):
    site.replies["sbatch"] = capture(name)
    with pytest.raises(error, match=words):
        slurm.submit(plan(slurm))
    assert len(site.changes) == 1


def test_an_outage_after_the_submission_does_not_lose_its_ids(site, slurm):
    site.replies.update(sbatch=capture("submit-warning"), squeue=capture("down-squeue"))
    number = capture("submit-warning").stdout.strip()
    receipt = slurm.submit(plan(slurm, only_tasks=(2, 5)))
    assert receipt.ids == (f"{number}_2", f"{number}_5")
    assert "setting nnodes to 1" in receipt.notes[0]


@pytest.mark.parametrize("text", ["-1", "1,2", "1_[1-3]", "1_", "0", "01", "1.batch", "1_2 3"])
def test_only_ids_become_arguments(slurm, text):
    with pytest.raises(InputError):
        slurm.act(Action.DELETE, [text])


class Damaged(RecordedSlurm):
    def run(self, argv, **how):
        reply = super().run(argv, **how)
        return replace(reply, stdout=self.draw(damaged(reply.stdout))) if argv[0] == self.victim else reply


@given(st.data(), st.sampled_from(["squeue", "sacct", "sinfo", "sstat"]))
def test_a_damaged_reply_raises_nothing_but_our_error(data, victim):
    site = Damaged()
    site.draw, site.victim = data.draw, victim
    slurm = Slurm(site, Settings())
    # The same marks in every run, or the examples could not be replayed.
    slurm._queries._layout.between, slurm._queries._layout.end = BETWEEN, END
    try:
        jobs = slurm.listing(None).jobs + slurm.history(None, LONG_AGO).jobs + slurm.details(["6", "12", "15_3"]).jobs
        slurm.usage(jobs[-1]) if jobs else None
    except SchedulerError:
        return
    assert all(job.id[0].isdigit() for job in jobs)


@given(damaged("#!/bin/sh\n#SBATCH -N2 -n 4 --gres=gpu:a:1 -J 'a b' --mem-per-cpu=1G -t 1-2 -a 1-4%2 -d afterok:1\nx"))
def test_a_damaged_script_is_planned_or_refused(text):
    slurm = Slurm(RecordedSlurm(), Settings())
    assert isinstance(slurm.read_directives(text).spec, JobSpec)
    try:
        planned = slurm.plan(Request(line="x", cwd="/w", script=Script("/w/x", text), cores=2, gpus=2, memory=1))
    except InputError:
        return
    assert "--mem=1M" in planned.argv
