import subprocess
import sys
from statistics import median

from tests.benchmark.measuring import report_ratio
from tests.support.terminal import environment


def seconds_to_import(module):
    program = f"import time; began = time.perf_counter(); import {module}; print(time.perf_counter() - began)"
    return float(subprocess.check_output([sys.executable, "-c", program], env=environment()))


def run():
    pairs = [(seconds_to_import("oartui"), seconds_to_import("textual.app")) for _ in range(11)]
    ours, theirs = (median(times) for times in zip(*pairs, strict=True))
    report_ratio(
        f"import oartui ({ours * 1000:.0f} ms) / import textual.app ({theirs * 1000:.0f} ms)", ours / theirs, 0.33
    )
