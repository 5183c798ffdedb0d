"""What the live meters and the watcher cost, on the real Slurm lab, which this resets."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.benchmark import table
from tests.benchmark.measuring import cpu_seconds, drain, peak_megabytes, report, seconds_until
from tests.benchmark.on_oar import start
from tests.support.labs import Lab
from tests.support.load import LOAD
from tests.support.waiting import until

SECONDS = 60
MANY_POLLS = """
import time
from oartui.monitor.options import Options
from oartui.monitor.session import Session
from oartui.monitor.watcher import Watch, WatchRequest
from tests.benchmark.measuring import peak_megabytes
from tests.support.fake import Fake, ManualClock, job
fake = Fake()
session = Session([fake.cluster()], Options(interval=60), ManualClock())
watch = Watch(session.main, WatchRequest())
for poll in range(1, 10_001):
    now = session.clock.now()
    fake.jobs = {i: each for i, each in fake.jobs.items() if int(i) > poll - 100}
    fake.set(job(poll, submitted=now), *([job(poll - 50, "completed", ended=now)] if poll > 50 else []))
    fake.calls.clear()
    while (pause := session.main.step()) == 0:
        pass
    while session.is_telling:  # the clock here would outrun the notices
        time.sleep(0.001)
    watch.is_done()
    session.clock.seconds += 60
    if poll in (3000, 10_000):
        print(f"{peak_megabytes('self'):.1f} MB", end=" ")
"""


def sampler_pid():
    for folder in Path("/proc").glob("[0-9]*"):
        try:
            if (folder / "comm").read_text() == "sh\n" and b"OARTUI_SAMPLER=" in (folder / "environ").read_bytes():
                return min(int(folder.name), int((folder / "stat").read_text().split()[3]), key=is_not_a_shell)
        except OSError:
            continue
    return None


def is_not_a_shell(pid):
    return Path(f"/proc/{pid}/comm").read_text() != "sh\n"


def run_live():
    lab = Lab("slurm")
    if problem := lab.problem():
        return report("skipped", problem)
    with lab:
        lab.control("reset")
        lab.write("load", LOAD)
        lab.reaches(lab.run("sbatch", "--parsable", "--mem=1G", "load", 0.3, 200, 600).stdout.strip(), "running")
        with start(lab, *lab.python("-m", "oartui")) as terminal:
            rested = seconds_until(terminal, "running")
            report("the first sample, from the cursor's resting", f"{seconds_until(terminal, ' mem ') - rested:.1f} s")
            pid = until(sampler_pid)
            drain(terminal, 5)
            before = cpu_seconds(pid, with_children=True)
            written = drain(terminal, SECONDS)
            spent = cpu_seconds(pid, with_children=True) - before
            report(
                "the sampler with its tools", f"{spent / SECONDS:.2%} of a core; its shell {peak_megabytes(pid):.1f} MB"
            )
            report("an idle screen with live meters", f"{written / SECONDS * 0.06:.1f} kB a minute")
        return lab.empty_queue()


def run_watch():
    lab = Lab("slurm")
    if problem := lab.problem():
        return report("skipped", problem)
    with lab:
        lab.control("reset")
        lab.run("sh", "-c", "seq 100 | xargs -I _ sbatch --wrap 'sleep 600' >/dev/null")
        with start(lab, *lab.python("-m", "oartui", "watch")) as terminal:
            time.sleep(10)
            before = cpu_seconds(terminal.pid)
            time.sleep(SECONDS)
            share = (cpu_seconds(terminal.pid) - before) / SECONDS
            report("watch at 100 jobs", f"{peak_megabytes(terminal.pid):.1f} MB, {share:.2%} of a core")
        lab.empty_queue()
    return report(
        "after 3,000 and 10,000 polls", subprocess.check_output([sys.executable, "-c", MANY_POLLS], text=True)
    )


def run_clusters():
    """Seven of them answer only after five seconds."""
    with tempfile.TemporaryDirectory() as folder:
        settings = Path(folder, "profiles.toml")
        slow = "".join(f'[clusters.slow{n}]\nscheduler = "slurm"\n' for n in range(7))
        settings.write_text(f'{slow}[clusters.quick]\nscheduler = "oar"\n')
        Path(folder, "squeue").write_text("#!/bin/sh\nsleep 5\n")
        Path(folder, "squeue").chmod(0o755)
        for clusters in ("quick", "all"):
            with table.start(
                Path(folder), 100, "--config", str(settings), "--cluster", clusters, scheduler=()
            ) as terminal:
                report(f"first rows with --cluster {clusters}", f"{seconds_until(terminal, 'train'):.2f} s")
