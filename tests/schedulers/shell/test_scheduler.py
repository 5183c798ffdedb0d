"""The shell scheduler, with real processes."""

import dataclasses
import errno
import json
import os
import resource
import shlex
import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta, timezone
from pathlib import Path

import pytest

import oartui
from oartui.model.action import Action
from oartui.model.cause import Cause
from oartui.model.errors import InputError, RefusedError
from oartui.model.job import State
from oartui.model.spec import Request
from oartui.schedulers.shell.runner import locks, pids
from oartui.schedulers.shell.scheduler import Shell
from oartui.settings.values import Settings, ShellSettings
from oartui.transport.local import LocalTransport

SAMPLE = Path(__file__).parents[2] / "data" / "stored" / "shell-1"
LONG_AGO = datetime(2000, 1, 1, tzinfo=timezone.utc)
# Says who it is and who runs it, then lasts until the file `go` appears.
GATED = "echo $$ $PPID > pids.$OARTUI_JOB_ID; until [ -e go ]; do sleep 0.05; done"


def until(condition):
    deadline = time.monotonic() + 20
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.01)
    return result


def is_gone(pid):
    seen = pids.look_up(pid)
    return seen is None or seen.zombie


def edit(path, change):
    record = json.loads(path.read_text())
    change(record)
    path.write_text(json.dumps(record))


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


class Machine:
    def __init__(self, root):
        self.state, self.work = root / "state", root / "work"
        self.work.mkdir()
        self.shell = self.open()
        self.folder = self.state / "shell" / self.shell.transport.host

    def open(self, slots=2, **settings):
        return Shell(LocalTransport(state_folder=self.state), Settings(shell=ShellSettings(slots), **settings))

    def plan(self, line="true", **fields):
        return self.shell.plan(Request(line=line, cwd=str(self.work), **fields))

    def submit(self, line="true", **fields):
        return self.shell.submit(self.plan(line, **fields)).ids

    def job(self, job_id):
        [job] = self.shell.details([job_id]).jobs
        return job

    def ended(self, job_id):
        until(lambda: self.job(job_id).finished)
        return self.job(job_id)

    def run(self, line="true", **fields):
        return self.ended(*self.submit(line, **fields))

    def start(self, line=GATED, **fields):
        """The id, the first pid that the job wrote down, and the runner's."""
        [job_id] = self.submit(line, **fields)
        file = self.work / f"pids.{job_id}"
        return job_id, *map(int, until(lambda: file.exists() and file.read_text()).split())

    def act(self, action, *ids):
        return [(result.ok, result.message) for result in self.shell.act(action, ids)]

    def go(self):
        (self.work / "go").touch()

    def kill_runner(self, pid):
        os.kill(pid, signal.SIGKILL)
        self.wait_for_no_runner()

    def wait_for_no_runner(self):
        until(lambda: not locks.runner_is_alive(self.folder))


@pytest.fixture
def machine(tmp_path):
    machine = Machine(tmp_path)
    yield machine
    machine.go()
    shutil.rmtree(machine.state, ignore_errors=True)


def test_a_job_runs_in_its_folder_and_is_reported_in_full(machine):
    job = machine.run("pwd; cat; echo $OARTUI_JOB_ID ${OARTUI_TASK-none} >&2", name="../a b%j")

    assert (job.state, job.exit_code, job.signal, job.reason) == (State.COMPLETED, 0, None, None)
    assert job.stdout == str(machine.work / "_a_b_j.1.out")
    assert Path(job.stdout).read_text() == f"{machine.work}\n"
    assert Path(job.stderr).read_text() == "1 none\n"
    assert (job.hosts, job.total_cores, job.array_id) == ((machine.shell.transport.host,), 1, None)
    assert LONG_AGO < job.submitted <= job.started <= job.ended
    assert machine.shell.listing(job.user).jobs == [job]
    assert machine.shell.history(None, LONG_AGO).jobs == [job]
    assert machine.shell.history(None, LONG_AGO, job.submitted).jobs == []
    assert machine.shell.listing("someone-else").jobs == []


@pytest.mark.parametrize(
    ("line", "exit_code", "number", "reason"),
    [
        ("exit 3", 3, None, "exit 3"),
        ("exit 137", 137, None, "exit 137 (SIGKILL?)"),
        ("sh -c 'kill -KILL $$'", None, 9, "killed by SIGKILL"),
        ("sh -c 'kill -PIPE $$'", None, 13, "killed by SIGPIPE"),
    ],
)
def test_an_exit_code_is_told_from_a_signal(machine, line, exit_code, number, reason):
    job = machine.run(line)

    assert (job.state, job.exit_code, job.signal, job.reason) == (State.FAILED, exit_code, number, reason)


def test_usage_is_the_jobs_own_and_not_the_runners(machine):
    large = machine.run(shlex.join([sys.executable, "-S", "-c", "b'x' * 100_000_000"]))
    small = machine.run()

    assert large.usage.peak_memory > 100_000_000
    assert large.usage.cpu_time is not None
    assert small.usage.peak_memory is None


def test_the_environment_is_the_submitters_and_stays_private(machine, monkeypatch):
    machine.start()
    monkeypatch.setenv("TOKEN", "s3cret")
    monkeypatch.setenv("OARTUI_TASK", "7")
    umask = os.umask(0o027)
    [job_id] = machine.submit("echo $TOKEN ${OARTUI_TASK-none} $(umask)", hold=True)
    os.umask(umask)
    assert "s3cret" not in json.dumps(machine.job(job_id).raw)
    assert not any(path.stat().st_mode & 0o077 for path in machine.folder.glob("jobs/2-2/*"))

    machine.act(Action.RESUME, job_id)

    assert Path(machine.ended(job_id).stdout).read_text() == "s3cret none 0027\n"
    machine.go()
    machine.wait_for_no_runner()
    assert not any(b"s3cret" in (data or b"") for data in contents(machine.state).values())


@pytest.mark.parametrize(("field", "cause"), [("workdir", Cause.FOLDER_MISSING), ("stdout", Cause.LOG_NOT_WRITABLE)])
def test_a_job_that_cannot_start_fails_and_names_the_path(machine, field, cause):
    missing = str(machine.work / "missing" / "x")

    job = machine.run(**{field: missing})

    assert (job.state, job.exit_code, job.started) == (State.FAILED, None, None)
    assert job.reason == f"could not start: {missing}: no such file or directory"
    assert job.cause is cause


def test_both_streams_can_share_a_file(machine):
    (machine.work / "1.log").write_text("from an earlier run\n")

    job = machine.run("echo one; echo two >&2; echo three", stdout="%j.log", stderr="./%j.log")

    assert job.stdout == job.stderr == str(machine.work / "1.log")
    assert Path(job.stdout).read_text() == "one\ntwo\nthree\n"


def test_a_log_that_blocks_holds_up_no_other_job(machine):
    os.mkfifo(machine.work / "fifo")
    [stuck] = machine.submit(stdout="fifo")

    assert machine.run().state is State.COMPLETED
    machine.act(Action.DELETE, stuck)
    assert machine.ended(stuck).state is State.CANCELLED


def test_each_task_has_its_own_id_number_and_log(machine):
    machine.submit(hold=True)
    assert "all.%j.log" in machine.plan(array=3, stdout="all.log").notes[0]

    ids = machine.submit("echo $OARTUI_TASK", array=3, stdout="all.log", stderr="/dev/null")

    jobs = [machine.ended(job_id) for job_id in ids]
    assert [(job.id, job.array_id, job.array_index) for job in jobs] == [
        ("2", "2", 1),
        ("3", "2", 2),
        ("4", "2", 3),
    ]
    assert [Path(job.stdout).read_text() for job in jobs] == ["1\n", "2\n", "3\n"]
    assert {job.stderr for job in jobs} == {"/dev/null"}
    assert machine.shell.tasks(["2"]).jobs == jobs


def test_an_array_of_one_has_a_task_number_and_no_siblings(machine):
    job = machine.run("echo $OARTUI_TASK", array=1)

    assert (Path(job.stdout).read_text(), job.array_id, job.array_index) == ("1\n", None, None)


def test_the_largest_array_takes_few_files_and_no_process_while_held(machine):
    ids = machine.submit(array=10_000, hold=True)
    assert not locks.runner_is_alive(machine.folder)
    assert len(contents(machine.folder)) < 10

    assert all(ok for ok, _ in machine.act(Action.DELETE, *ids[50:250]))

    states = [job.state for job in machine.shell.listing(None).jobs]
    assert states == [State.HELD] * 50 + [State.CANCELLED] * 200 + [State.HELD] * 9750


@pytest.mark.parametrize(("field", "value"), [("array", 10_001), ("cores", 3), ("options", ("-x",))])
def test_what_it_cannot_do_is_refused_by_name(machine, field, value):
    with pytest.raises(InputError) as refusal:
        machine.plan(**{field: value})

    assert refusal.value.field == field


def test_jobs_get_cores_in_the_order_they_came(machine):
    first, *_ = machine.start()
    [wide] = machine.submit("echo wide >> order", cores=2)
    [narrow] = machine.submit("echo narrow >> order")
    until(lambda: not (machine.folder / "changed").exists())
    with locks.changing(machine.folder, 20):  # the runner has finished with both
        assert [machine.job(job_id).reason for job_id in (wide, narrow)] == ["waits for a free core"] * 2

    machine.go()

    machine.ended(narrow)
    assert (machine.work / "order").read_text() == "wide\nnarrow\n"
    assert machine.job(first).state is State.COMPLETED


def test_a_held_job_lets_others_pass_and_keeps_no_process(machine):
    first, _, runner = machine.start(cores=2)
    [held] = machine.submit()
    [later] = machine.submit()
    assert machine.act(Action.HOLD, held, first, "99") == [
        (True, "hold requested"),
        (False, "is running, and only a waiting job can be held"),
        (False, "no such job"),
    ]

    machine.go()

    machine.ended(later)
    until(lambda: is_gone(runner))
    assert (machine.job(held).state, machine.job(held).reason) == (State.HELD, "held")
    assert machine.act(Action.RESUME, held, later) == [
        (True, "resume requested"),
        (False, "has already ended"),
    ]
    assert machine.ended(held).state is State.COMPLETED


def test_a_job_that_starts_between_the_look_and_the_lock_is_not_held(machine):
    machine.start(cores=2)
    [late] = machine.submit("sleep 60")
    change = machine.shell.order_sender(Action.HOLD)
    assert change.obstacle(change.look_up([late]).jobs[late]) is None
    machine.go()
    until(lambda: machine.job(late).state is State.RUNNING)

    assert change.send([late]) == {late: (False, "is running, and only a waiting job can be held")}
    assert machine.job(late).state is State.RUNNING


def test_the_receipt_has_the_submission_time_of_each_task(machine):
    receipt = machine.shell.submit(machine.plan(array=2, hold=True))

    assert [machine.job(job_id).submitted for job_id in receipt.ids] == [receipt.submitted] * 2


def test_a_failure_releases_after_and_blocks_after_ok(machine):
    first, *_ = machine.start(GATED + "; exit 1")
    [anyhow] = machine.submit(after=(first,))
    [only_ok] = machine.submit(after_ok=(first,))
    [next_one] = machine.submit(after_ok=(anyhow,))
    waiting = machine.job(only_ok)
    assert (waiting.state, waiting.reason, waiting.depends_on) == (State.PENDING, None, (first,))

    machine.go()

    assert machine.ended(next_one).state is State.COMPLETED
    assert machine.job(anyhow).started >= machine.job(first).ended
    machine.wait_for_no_runner()
    blocked = machine.job(only_ok)
    assert (blocked.state, blocked.reason) == (State.BLOCKED, "needs 1 to complete, but it failed")
    assert machine.act(Action.RESUME, only_ok) == [(False, f"{blocked.reason}; delete it and submit it again")]


def test_deleting_a_held_job_releases_what_came_after_it(machine):
    [held] = machine.submit("touch ran", hold=True)
    [after] = machine.submit(after=(held,))

    machine.act(Action.DELETE, held)

    assert machine.ended(after).state is State.COMPLETED
    assert not (machine.work / "ran").exists()


def test_an_unknown_dependency_is_refused(machine):
    with pytest.raises(RefusedError, match="no job 1 "):
        machine.submit(after=("1",))

    assert machine.shell.listing(None).jobs == []


def test_a_job_is_stopped_at_its_walltime(machine):
    job = machine.run("sleep 60", walltime=timedelta(seconds=0.2))

    assert (job.state, job.reason, job.signal) == (State.TIMEOUT, "hit its walltime", signal.SIGTERM)


def test_no_process_of_a_job_is_left_whether_it_was_deleted_or_ended(machine):
    stubborn = "sh -c 'trap \"\" TERM; echo $$ > pids.$OARTUI_JOB_ID; exec sleep 60' &"
    deleted, child = machine.start(f"trap 'echo warned; exit' TERM; {stubborn} wait")
    left, straggler = machine.start(stubborn)

    assert machine.act(Action.DELETE, deleted) == [(True, "delete requested")]

    job = machine.ended(deleted)
    assert (job.state, job.reason) == (State.CANCELLED, f"deleted by {job.user}")
    assert Path(job.stdout).read_text() == "warned\n"
    assert machine.ended(left).state is State.COMPLETED
    until(lambda: is_gone(child) and is_gone(straggler))


def test_a_job_outlives_its_submitter_and_the_terminal(machine):
    code = f"""
import os, pathlib, signal, sys
sys.path.insert(0, {str(Path(oartui.__file__).parents[1])!r})
from oartui.settings.values import Settings
from oartui.model.spec import Request
from oartui.schedulers.shell.scheduler import Shell
from oartui.transport.local import LocalTransport
shell = Shell(LocalTransport(state_folder=pathlib.Path({str(machine.state)!r})), Settings())
shell.submit(shell.plan(Request(line={GATED!r}, cwd={str(machine.work)!r})))
os.killpg(0, signal.SIGKILL)
"""
    # Returns only once nothing holds the submitter's pipes.
    submitter = subprocess.run([sys.executable, "-c", code], capture_output=True, start_new_session=True, timeout=20)
    assert submitter.returncode == -signal.SIGKILL, submitter.stderr

    machine.go()

    machine.wait_for_no_runner()
    assert machine.open(read_only=True).details(["1"]).jobs[0].state is State.COMPLETED


def test_instances_at_once_share_the_ids_and_run_each_job_once(machine):
    plan = machine.plan("echo $OARTUI_JOB_ID >> ran", array=2)

    with ThreadPoolExecutor(4) as pool:
        ids = [i for receipt in pool.map(lambda _: machine.open().submit(plan), range(12)) for i in receipt.ids]

    machine.wait_for_no_runner()
    assert sorted(map(int, ids)) == list(range(1, 25))
    assert sorted((machine.work / "ran").read_text().split()) == sorted(ids)


def test_after_a_crash_the_running_job_is_unknown_and_the_waiting_one_starts(machine):
    lost, pid, runner = machine.start(cores=2)
    [waiting] = machine.submit()
    machine.kill_runner(runner)
    os.kill(pid, signal.SIGKILL)
    until(lambda: is_gone(pid))

    watched = machine.open(read_only=True).listing(None)

    assert [(job.state, job.finished) for job in watched.jobs] == [
        (State.UNKNOWN, True),
        (State.PENDING, False),
    ]
    assert "read-only" in watched.warnings[0]
    assert machine.ended(waiting).state is State.COMPLETED
    job = machine.job(lost)
    assert (job.state, job.left_queue, job.ended, job.exit_code) == (State.UNKNOWN, True, None, None)


def test_jobs_that_outlived_their_runner_can_be_deleted_and_never_count_as_completed(machine):
    deleted, pid, runner = machine.start()
    left, *_ = machine.start()
    machine.kill_runner(runner)

    machine.act(Action.DELETE, deleted)

    assert machine.ended(deleted).state is State.CANCELLED
    assert is_gone(pid)
    assert machine.job(left).state is State.RUNNING
    machine.go()
    assert machine.ended(left).state is State.UNKNOWN


def test_a_recycled_pid_is_never_signalled(machine):
    job_id, _, runner = machine.start()
    machine.kill_runner(runner)
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, start_new_session=True) as bystander:
        recycled = {"pid": bystander.pid, "birth": "another boot/1", "deleted_by": "alice"}
        edit(machine.folder / "jobs/1-1/tasks-1.json", lambda record: record["tasks"]["1"].update(recycled))

        machine.run()

        assert machine.job(job_id).state is State.UNKNOWN
        assert not pids.signal_group(bystander.pid, "another boot/1", signal.SIGKILL)
    assert bystander.returncode == 0


@pytest.mark.skipif(not shutil.which("ps"), reason="needs ps")
def test_processes_can_be_recognised_without_proc():
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as process:
        assert pids.from_ps(process.pid).zombie is False

    assert pids.from_ps(process.pid) is None


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs prlimit")
def test_an_ending_is_kept_until_the_disk_has_room(machine):
    job_id, pid, runner = machine.start(GATED + "; exit 3")
    limits = resource.prlimit(runner, resource.RLIMIT_FSIZE)
    resource.prlimit(runner, resource.RLIMIT_FSIZE, (0, limits[1]))
    folder = machine.folder / "jobs/1-1"
    os.utime(folder, (0, 0))

    machine.go()

    until(lambda: is_gone(pid) and folder.stat().st_mtime)  # it has tried to write
    with locks.changing(machine.folder, 20):
        assert machine.job(job_id).state is State.RUNNING
    resource.prlimit(runner, resource.RLIMIT_FSIZE, limits)
    assert machine.ended(job_id).exit_code == 3


def test_a_full_disk_refuses_changes_and_still_answers_queries(machine, monkeypatch):
    [held] = machine.submit(hold=True)

    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)

    with pytest.raises(RefusedError, match="No space left"):
        machine.submit()
    assert machine.act(Action.RESUME, held) == [(False, "cannot store the change: No space left on device")]
    assert [job.state for job in machine.shell.listing(None).jobs] == [State.HELD]
    assert os.listdir(machine.folder / "jobs") == ["1-1"]


def test_a_runner_that_cannot_start_is_reported_and_tried_again(machine, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(sys, "executable", shutil.which("false"))
        receipt = machine.shell.submit(machine.plan())
        assert "runner" in receipt.notes[0]
        assert machine.shell.listing(None).warnings == list(receipt.notes)

    assert machine.ended(*receipt.ids).state is State.COMPLETED


def test_removing_the_state_folder_ends_the_jobs_and_the_runner(machine):
    _, pid, runner = machine.start("trap '' TERM; " + GATED, cores=2)
    machine.submit("touch ran")

    with locks.changing(machine.folder, 20):
        shutil.rmtree(machine.state)

    until(lambda: is_gone(pid) and is_gone(runner))
    assert not machine.state.exists()
    assert not (machine.work / "ran").exists()


def test_the_runner_clears_what_it_wrote_during_a_removal(machine):
    _, _, runner = machine.start()

    for name in ("jobs/1-1/job.json", "change.lock", "runner.lock"):
        (machine.folder / name).unlink()

    until(lambda: is_gone(runner))
    assert not machine.state.exists()


def test_looking_and_planning_create_nothing(machine):
    machine.plan()

    assert machine.shell.listing(None).jobs == machine.shell.history(None, LONG_AGO).jobs == []
    assert machine.shell.details(["1"]).jobs == machine.shell.tasks(["1"]).jobs == []
    assert machine.act(Action.DELETE, "1") == [(False, "no such job")]
    assert not machine.state.exists()


@pytest.mark.parametrize("name", ["job.json", "tasks-1.json"])
@pytest.mark.parametrize(
    "text",
    [
        '{"format": 1, "ta',
        '{"format": 2}',
        '{"format": 1, "cores": "many", "tasks": {"1": {"state": "running"}}}',
    ],
)
def test_an_unreadable_record_costs_only_itself_and_is_left_alone(machine, name, text):
    [damaged] = machine.submit(hold=True)
    [dependent] = machine.submit(after=(damaged,))
    file = machine.folder / "jobs/1-1" / name
    file.write_text(text)

    listing = machine.shell.listing(None)

    assert [(job.id, job.state) for job in listing.jobs] == [(dependent, State.BLOCKED)]
    assert listing.unreadable == {damaged}
    assert [str(file) in warning for warning in listing.warnings] == [True]
    assert machine.act(Action.DELETE, damaged) == [(False, "not sent: its record cannot be read")]
    assert machine.submit(hold=True) == ("3",)
    assert file.read_text() == text


def test_the_runner_does_not_write_over_a_record_that_changed_format(machine):
    machine.start(cores=2)
    [later] = machine.submit()
    file = machine.folder / "jobs/1-1/tasks-1.json"
    file.write_text('{"format": 2}')

    machine.go()

    assert machine.ended(later).state is State.COMPLETED
    assert file.read_text() == '{"format": 2}'


def test_old_jobs_are_pruned_unless_one_depends_on_them_and_ids_go_on(machine):
    [old], [needed], [recent] = (machine.submit(hold=True) for _ in range(3))
    [dependent] = machine.submit(after=(needed,), hold=True)
    [last] = machine.submit(hold=True)
    machine.act(Action.DELETE, old, needed, recent, last)
    for job_id in (old, needed, last):
        os.utime(machine.folder / f"jobs/{job_id}-{job_id}/ended", (1, 1))

    assert machine.submit(hold=True) == ("6",)

    kept = machine.shell.details([old, needed, recent, dependent, last]).jobs
    assert [job.id for job in kept] == [needed, recent, dependent]


def test_a_replaced_plan_is_submitted_and_changes_are_in_the_journal(machine):
    plan = dataclasses.replace(machine.plan("echo hi", hold=True), notes=("a note",))

    machine.act(Action.DELETE, *machine.shell.submit(plan).ids)

    entries = machine.shell.transport.command_log.entries()
    assert [(entry.argv, entry.changes, entry.outcome) for entry in entries] == [
        (("bash", "-c", "echo hi"), True, "accepted"),
        (("delete", "1"), True, "1 of 1 accepted"),
    ]


def test_format_1_still_opens_and_reading_it_changes_nothing(machine):
    shutil.copytree(SAMPLE, machine.folder)
    for marker in machine.folder.glob("jobs/*/ended"):
        marker.touch()
    before = contents(machine.state)

    listing = machine.shell.details(["1", "2", "3", "4", "5"])

    assert [(job.name, job.state, job.reason, job.array_index) for job in listing.jobs] == [
        ("sweep", State.COMPLETED, None, 1),
        ("sweep", State.FAILED, "exit 3", 2),
        ("sweep", State.CANCELLED, "deleted by alice", 3),
        ("report", State.BLOCKED, "needs 2 to complete, but it failed", None),
        (None, State.HELD, "held", None),
    ]
    first = listing.jobs[0]
    assert first.submitted == datetime(2025, 3, 2, 9, 0, tzinfo=timezone.utc)
    assert (first.stdout, first.usage.peak_memory) == ("/home/alice/study/sweep.1.out", 52428800)
    assert [job.id for job in machine.shell.listing("alice").jobs] == ["4", "5"]
    assert contents(machine.state) == before


def test_the_one_node_counts_the_slots_of_running_jobs(machine):
    [idle] = machine.shell.nodes().nodes
    assert (idle.name, idle.state, idle.free_cores, idle.jobs) == (machine.shell.transport.host, "idle", 2, ())
    assert idle.total_memory > 1 << 20
    machine.run()
    job_id, *_ = machine.start()
    machine.submit(cores=2)
    [node] = machine.shell.nodes().nodes
    assert (node.state, node.total_cores, node.used_cores, node.free_cores, node.jobs) == ("mixed", 2, 1, 1, (job_id,))
    assert [(b.id, b.hosts) for b in machine.shell.bookings(datetime.now(timezone.utc)).bookings] == [
        (job_id, (node.name,))
    ]
