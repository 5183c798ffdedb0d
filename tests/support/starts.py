"""The start that `when` gives, beside the one that the scheduler then plans. Each job makes a new state."""

import json
import random
import re
import time
from datetime import datetime

from tests.support.waiting import until

JOBS_A_ROUND = 6


def _request(scheduler, chance):
    """As options of `when`, and as the scheduler's own."""
    nodes = chance.choice([1, 1, 2, 3, 4])
    minutes = chance.choice([10, 25, 45, 90, 200])
    cores = chance.choice([1, 3, 4, 8] if scheduler == "oar" else [1, 2, 3, 4])
    ours = ["--nodes", nodes, "--cores", cores, "--walltime", f"{minutes}m"]
    is_special = chance.random() < 0.25
    if scheduler == "oar":
        own = ["oarsub", "-l", f"nodes={nodes}/core={cores},walltime=0:{minutes}"]
        extra = ["-p", "host != 'node-1'"] if is_special and nodes < 4 else []
        return ours + [f"--option={' '.join(extra)}"] * bool(extra), [*own, *extra, "sleep 20000"]
    own = ["sbatch", "-o/dev/null", f"-N{nodes}", f"-c{cores}", f"-t{minutes}", "--wrap", "sleep 20000"]
    extra = ["--gpus", 1] if is_special and nodes == 1 else []
    return ours + extra, own + ["--gres=gpu:1"] * bool(extra)


def _planned(lab, job_id):
    job = lab.show(job_id)
    start = job["started"] or job["expected_start"]
    return start and (job["state"] == "running", datetime.fromisoformat(start))


def _disturb(lab, chance):
    """With a reservation, or a best-effort job."""
    at = time.strftime("%Y-%m-%d %H:%M:00", time.gmtime(time.time() + chance.choice([1800, 5400])))
    if lab.scheduler == "oar":
        lab.run("oarsub", "-r", at, "-l", "nodes=2,walltime=1", user="bob", status=None)
        lab.run("oarsub", "-t", "besteffort", "-l", "core=5,walltime=5", "sleep 20000", user="bob")
        return
    words = (
        "ReservationName=works",
        f"StartTime={at.replace(' ', 'T')}",
        "Duration=60",
        "Users=root",
        "Nodes=node[1-2]",
    )
    lab.run("scontrol", "create", "reservation", *words, user="root")


def _clear(lab):
    lab.empty_queue()
    if lab.scheduler == "slurm":
        lab.run("scontrol", "delete", "ReservationName=works", user="root", status=None)
    until(lambda: not lab.listed("--all"), pause=0.5)


def compare(lab, count, seed=0):
    """For each state: whether it said now, whether it was now, and how many seconds it was off."""
    chance = random.Random(seed)
    rows = []
    try:
        for number in range(count):
            if number % JOBS_A_ROUND == 0:
                _clear(lab)
                if number // JOBS_A_ROUND % 2:
                    _disturb(lab, chance)
            ours, own = _request(lab.scheduler, chance)
            asked_at = time.time()
            slot = next(each for each in json.loads(lab.oartui("when", "--json", *ours).stdout) if not each["changes"])
            assert slot["start"], lab.oartui("when", *ours).stdout
            said = datetime.fromisoformat(slot["start"]).timestamp()
            job_id = re.search(r"(?:OAR_JOB_ID=|batch job )([0-9]+)", lab.run(*own).stdout)[1]
            until(lambda job_id=job_id: _planned(lab, job_id), pause=0.5)
            time.sleep(2.5 if lab.scheduler == "slurm" else 0)  # for backfill to have its say
            is_running, start = until(lambda job_id=job_id: _planned(lab, job_id), pause=0.5)
            is_now = is_running or start.timestamp() < time.time() + 60
            rows.append((said < asked_at + 30, is_now, abs(start.timestamp() - said), own))
    finally:
        _clear(lab)
    return rows
