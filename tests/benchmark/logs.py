"""Logs of any size, in the real app on the shell scheduler. The page cache is warm."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from tests.benchmark.measuring import drain, key_to_paint, peak_megabytes, report, report_ratio, seconds_until, timed
from tests.support.terminal import OARTUI, Terminal, environment, run_oartui

LINE = b"\x1b[32mINFO\x1b[0m 2026-03-02 14:00:00 epoch 7 step 1234567 loss 0.231 lr 0.0003 gradient norm 1.52 ok\n"
GROW = """
import sys, time
with open(sys.argv[1], "ab", buffering=0) as log:
    for n in range(3000):
        log.write(b"".join(b"%d %s\\n" % (n, b"x" * 94) for _ in range(1000)))
        time.sleep(0.0097)
"""


class Watched:
    """A finished job whose log is a file of our making."""

    def __init__(self, folder):
        self.env = {"XDG_STATE_HOME": folder, "XDG_CONFIG_HOME": folder, "OARTUI_SCHEDULER": "shell"}
        self.path = Path(folder, "job.log")
        run_oartui("submit", "--name", "job", "--stdout", self.path, "--", "sleep", 900, cwd=folder, **self.env)
        time.sleep(1)

    def fill(self, block, count, first=b""):
        with open(self.path, "wb") as log:
            log.write(first)
            for _ in range(count):
                log.write(block)
            log.write(b"THE-END")

    def start(self):
        return Terminal(OARTUI, (120, 40), env=environment(TERM="xterm-256color", **self.env), emulate=False)

    def opening(self):
        times, memory = [], []
        for _ in range(5):
            with self.start() as terminal:
                terminal.press("enter")
                seconds_until(terminal, "Wrap")
                times.append(seconds_until(terminal, "THE-END"))
                memory.append(peak_megabytes(terminal.process.pid))
        return median(times), median(memory)


def searching(watched, text):
    with watched.start() as terminal:
        seconds_until(terminal, "THE-END")
        terminal.press("enter")
        drain(terminal, 1)

        def search():
            terminal.press("/", text)
            drain(terminal, 0.3)
            while terminal.emulate_next():
                pass
            assert "No match" not in "".join(terminal.screen.display)
            began = time.perf_counter()
            terminal.press("enter")
            return seconds_until(terminal, "No match", began)

        return median(search() for _ in range(3))


def run():
    with tempfile.TemporaryDirectory() as folder:
        watched = Watched(folder)
        watched.fill(LINE, 10)
        small_time, small_memory = watched.opening()
        report("1 kB log: start to its last line; memory", f"{small_time:.2f} s; {small_memory:.0f} MB")
        for name, block, count in (("200 MB line", b"x" * 10**6, 200), ("1 GB log", LINE * (10**6 // len(LINE)), 1000)):
            watched.fill(block, count)
            seconds, memory = watched.opening()
            report_ratio(f"{name}: time to open / 1 kB log", seconds / small_time, 1.3)
            report(f"{name}: more memory", f"{memory - small_memory:.1f} MB", "under 20")
        for text in ("Traceback", "diverged", "loss nan"):
            grep = timed(lambda text=text: subprocess.run(["grep", "-c", text, watched.path], capture_output=True), 3)
            ours = searching(watched, text)
            report_ratio(f"1 GB search for '{text}' ({ours:.2f} s) / grep -c ({grep:.2f} s)", ours / grep, 3)
        watched.fill(LINE, 10)
        with watched.start() as terminal, subprocess.Popen([sys.executable, "-c", GROW, watched.path]) as writer:
            seconds_until(terminal, "xxxx")
            terminal.press("enter")
            drain(terminal, 1)
            times, _ = key_to_paint(terminal, ["k", "G"] * 50, pause=0.12)
            writer.terminate()
        report(
            "keys while the log grows by 10 MB/s, median and worst",
            f"{median(times) * 1000:.0f} ms, {max(times) * 1000:.0f} ms",
            "under 50",
        )
