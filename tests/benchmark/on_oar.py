"""On the real OAR lab, which this resets."""

import json
import time
from statistics import median

from tests.benchmark.measuring import BARE_APP, drain, report, report_ratio, seconds_until
from tests.support.labs import Lab
from tests.support.terminal import Terminal

RUNS = 7
TIME_A_COMMAND = """
import statistics, subprocess, sys, time
def once():
    began = time.perf_counter()
    subprocess.run(sys.argv[2:], capture_output=True, check=True)
    return time.perf_counter() - began
print(statistics.median(once() for _ in range(int(sys.argv[1]))))
"""
TIME_STEADY_POLLS = """
import json, time, oartui
from oartui.monitor.feed import Wants
from oartui.monitor.monitor import Monitor
cluster = oartui.connect()
monitor = Monitor(cluster, cluster.user)
while (wait := monitor.step()) == 0 or monitor.snapshot.backlog:
    time.sleep(wait)
monitor.want(Wants([job.key for job in monitor.snapshot.jobs.values()][:20]))
times = []
for _ in range(7):
    time.sleep(monitor.step())
    began, jobs = time.perf_counter(), monitor.snapshot.jobs
    while monitor.step() == 0:
        pass
    times.append(time.perf_counter() - began)
    assert monitor.snapshot.jobs is jobs and len(jobs) >= 2000
print(json.dumps(times))
"""


def queue(lab, count):
    """Single jobs that wait for held ones, so that none starts."""
    held = [lab.submit("--name", "queued", "--hold", "--", "true") for _ in range(2)]  # OAR drops a lone dependency
    lab.run("oarsub", "--name", "queued", "-a", held[0], "-a", held[1], "--array", count - 2, "true")
    split = "UPDATE jobs SET array_id = job_id, array_index = 1, initial_request = 'oarsub true'; ANALYZE"
    lab.run("psql", "-h", "127.0.0.1", "-U", "oar", "oar", "-c", split, user="root")
    time.sleep(min(count / 100, 20))  # for the scheduler's pass over them


def seconds_of(lab, *command, runs=RUNS):
    return float(lab.run(*lab.python("-c", TIME_A_COMMAND, runs, *command)).stdout)


def start(lab, *command):
    """Timed from inside the lab, since entering it takes a while too."""
    argv = lab.argv("sh", "-c", 'echo "$$ entered"; exec "$@"', "-", "env", "TERM=xterm-256color", *command)
    terminal = Terminal(argv, (120, 40), cwd=lab.folder, emulate=False)
    while b"entered" not in terminal.received:
        terminal.read(1)
    terminal.started = terminal.unseen[-1][0]
    terminal.pid = int(terminal.received.split()[0])
    return terminal


def first_paint(lab, text, *words):
    with start(lab, *lab.python(*words)) as terminal:
        return seconds_until(terminal, text)


def run():
    lab = Lab("oar")
    if problem := lab.problem():
        return print(f"skipped: {problem}")
    with lab:
        for count in (10, 2000):
            lab.control("reset")
            queue(lab, count)
            pairs = [
                (first_paint(lab, "bare app", "-c", BARE_APP), first_paint(lab, "pending", "-m", "oartui"))
                for _ in range(RUNS)
            ]
            bare, ours = (median(times) for times in zip(*pairs, strict=True))
            oarstat = seconds_of(lab, "oarstat", "--format", "2")
            report(
                f"{count:,} jobs: first rows; bare Textual app; oarstat", f"{ours:.2f} s; {bare:.2f} s; {oarstat:.2f} s"
            )
            report_ratio(f"{count:,} jobs: first rows / (bare app + oarstat)", ours / (bare + oarstat), 1.2)
        full = seconds_of(lab, "oarstat", "-f", "-J", runs=3)
        polls = json.loads(lab.run(*lab.python("-c", TIME_STEADY_POLLS)).stdout)
        mean = sum(polls) / len(polls)
        report("2,000 jobs: refresh with no change, mean; oarstat -f -J", f"{mean:.2f} s; {full:.1f} s")
        report_ratio("2,000 jobs: refresh / oarstat -f -J", mean / full, 0.1)
        with start(lab, *lab.python("-m", "oartui", "--interval", 1)) as terminal:
            seconds_until(terminal, "updated")
            drain(terminal, 3)
            before = len(terminal.received)
            written = drain(terminal, 10)
            rows = terminal.received[before:].count(b"pending") - terminal.received[before:].count(b"oartui")
            report("2,000 jobs: over 10 s of refreshes, table rows written; all bytes", f"{rows}; {written}", "0 rows")
        return lab.control("reset")
