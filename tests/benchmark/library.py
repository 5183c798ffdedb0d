import subprocess
import sys
from statistics import median

from tests.benchmark.measuring import report, report_ratio
from tests.support.terminal import environment


def seconds_to_import(module):
    program = f"import time; began = time.perf_counter(); import {module}; print(time.perf_counter() - began)"
    return float(subprocess.check_output([sys.executable, "-c", program], env=environment()))


CHURN = """
from tests.benchmark.measuring import peak_megabytes
from tests.support.fake import job
from tests.monitor.test_monitor import Watch
watch = Watch()
for poll in range(10_001):
    ended = [job(n, "completed", ended=watch.clock.now()) for n in range(max(poll - 1, 0), poll)]
    watch.fake.jobs = {each.id: each for each in (*ended, *(job(n) for n in range(poll, poll + 20)))}
    watch.poll()
    if poll in (3000, 10_000):
        print(peak_megabytes("self"))
"""


def run():
    pairs = [(seconds_to_import("oartui"), seconds_to_import("textual.app")) for _ in range(11)]
    ours, theirs = (median(times) for times in zip(*pairs, strict=True))
    report_ratio(
        f"import oartui ({ours * 1000:.0f} ms) / import textual.app ({theirs * 1000:.0f} ms)", ours / theirs, 0.33
    )
    whole = median(seconds_to_import("oartui.cluster.connect") for _ in range(11))
    report("with what the first use of oartui.connect imports", f"{whole * 1000:.0f} ms")
    early, late = map(float, subprocess.check_output([sys.executable, "-c", CHURN], env=environment()).split())
    report(
        "monitor's memory after 3,000 and 10,000 polls, with jobs coming and going",
        f"{early:.1f} MB, {late:.1f} MB",
        "flat",
    )
