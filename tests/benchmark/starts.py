"""How often `when` is right, on all four labs at once; and what a slot costs on a large site."""

import random
from concurrent.futures import ThreadPoolExecutor

from oartui.model.spec import Plan
from oartui.schedulers.oar.room import OarRoom, Taken
from tests.benchmark.measuring import report, timed
from tests.support.fake import NOW
from tests.support.labs import Lab
from tests.support.starts import compare

STATES = 30


def on_lab(name):
    lab = Lab(name)
    if problem := lab.problem():
        return report(name, f"skipped: {problem}")
    with lab:
        rows = compare(lab, STATES)
    for row in rows:
        if row[2] > 120:
            report(f"{name}: missed", row)
    close = sum(off <= 120 for _, _, off, _ in rows)
    said_now = [was_now for says_now, was_now, *_ in rows if says_now]
    return report(name, f"{close} of {len(rows)} within 2 min; now was right in {sum(said_now)} of {len(said_now)}")


def run():
    with ThreadPoolExecutor() as pool:
        list(pool.map(on_lab, ("oar", "oar-new", "slurm", "slurm-new")))


def run_slot():
    chance = random.Random(0)
    cores = [{"resource_id": n, "network_address": f"n{n // 8}", "core": n, "state": "Alive"} for n in range(40_000)]
    room = OarRoom(cores, lambda condition: cores, NOW)
    free_at = [NOW.timestamp()] * 5000
    for number in range(20_000):
        host = number % 5000
        end = free_at[host] + chance.randrange(600, 40_000)
        ids = [str(host * 8 + n) for n in range(chance.choice([4, 8]))]
        room.take(Taken(str(number), free_at[host], end, ids, False))
        free_at[host] = end + chance.choice([2, 2, 9000])
    plan = Plan(argv=("oarsub", "-l", "nodes=64/core=8,walltime=4"), workdir="/")
    report("a slot among 5,000 hosts and 20,000 planned jobs", f"{timed(lambda: room.slot(plan), 1):.2f} s")
