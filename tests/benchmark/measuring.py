import os
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path
from statistics import median

BARE_APP = """
from textual.app import App
from textual.widgets import Static

class Bare(App):
    def compose(self):
        yield Static("bare app")

Bare().run()
"""


def report(what, figure, target=None):
    print(f"{what:<74} {figure}" + (f"   (target: {target})" if target else ""), flush=True)


def report_ratio(what, ratio, most):
    report(what, f"{ratio:.2f}", f"at most {most}, {'met' if ratio <= most else 'MISSED'}")


def seconds_until(terminal, text, since=None, patience=600):
    """From the program's start, or from `since`, until the bytes arrived that put that text on the screen."""
    since = since or terminal.started
    while time.perf_counter() - since < patience and terminal.process.poll() is None:
        # Emulating the terminal takes time, so it waits for a pause.
        if terminal.read(0.1) and time.perf_counter() - terminal.unseen[0][0] < 0.5:
            continue
        while terminal.shown_at < since or not any(text in line for line in terminal.screen.display):
            if not terminal.emulate_next():
                break
        else:
            return terminal.shown_at - since
    raise RuntimeError(f"never saw {text!r}:\n{terminal.text}")


def drain(terminal, seconds):
    """The number of bytes written in that time."""
    before, end = len(terminal.received), time.perf_counter() + seconds
    while (left := end - time.perf_counter()) > 0:
        terminal.read(left)
    return len(terminal.received) - before


def key_to_paint(terminal, keys, pause=0.08):
    """For each key, the seconds to the first byte, and the bytes that followed within the pause."""
    times, sizes = [], []
    for key in keys:
        terminal.read()
        began = time.perf_counter()
        terminal.press(key)
        first = terminal.read(5)
        times.append(time.perf_counter() - began)
        sizes.append(len(first) + drain(terminal, pause))
    return times, sizes


@contextmanager
def all_cores_busy():
    burners = [subprocess.Popen(["sh", "-c", "while :; do :; done"]) for _ in range(os.cpu_count())]
    try:
        yield
    finally:
        for burner in burners:
            burner.kill()
            burner.wait()


def timed(work, runs):
    def once():
        began = time.perf_counter()
        work()
        return time.perf_counter() - began

    return median(once() for _ in range(runs))


def peak_megabytes(pid):
    return int(Path(f"/proc/{pid}/status").read_text().partition("VmHWM:")[2].split()[0]) / 1024


def cpu_seconds(pid, with_children=False):
    ticks = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11 : 15 if with_children else 13]
    return sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")
