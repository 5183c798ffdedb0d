"""Executable stand-ins for the commands of PBS Pro, Torque and Moab. Every reply is made up, none recorded."""

import json
import marshal
import os
import pwd
import re
import shlex
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

MADE_UP = Path(__file__).parents[1] / "data" / "made-up"
PROGRAMS = {
    "pbspro": ("qstat", "qsub", "qhold", "qrls", "qdel", "qsig", "pbsnodes", "pbs_rstat", "qselect"),
    "torque": ("qstat", "qsub", "qhold", "qrls", "qdel", "qsig", "pbsnodes", "qselect"),
    "moab": ("showq", "checkjob", "msub", "mjobctl", "canceljob"),
}
ME = pwd.getpwuid(os.getuid()).pw_name


def install(folder, flavour, server="srv.example"):
    """Put the commands of "pbspro", "torque" or "moab" in a folder, which the caller adds to the PATH.

    Job 1 runs, 2 waits, 3 exited with 3, 4 is bob's, and 5 is an array of which the first of three tasks runs.
    Job 1 fills n1, the task is on n2, n3 is offline and n4 sleeps. PBS Pro plans job 2 on n1, and reserves n2.
    """
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    standins = StandIns(folder, flavour)
    jobs = made_up_jobs(flavour, folder)
    if flavour != "moab":
        jobs = {job_id: fields | {"server": server} for job_id, fields in jobs.items()}
    state = {"flavour": flavour, "me": ME, "usual": jobs.pop("*"), "jobs": jobs, "calls": [], "scripts": {}}
    standins.file.write_bytes(marshal.dumps(state | {"server": server}))
    start = f"import sys; sys.path.append({str(Path(__file__).parent)!r}); import pbs_commands; pbs_commands.main()"
    for program in PROGRAMS[flavour]:
        line = shlex.join([sys.executable, "-IS", "-c", start, str(standins.file), program])
        (folder / program).write_text(f'#!/bin/sh\nexec {line} "$@"\n')
        (folder / program).chmod(0o755)
    return standins


def made_up_jobs(flavour, folder):
    text = (MADE_UP / f"{flavour}.json").read_text().replace("$ME", ME).replace("$DIR", str(folder))
    now = int(time.time())
    jobs = json.loads(re.sub(r'"@(-?\d+)"', lambda match: f'"{now + int(match[1])}"', text))
    return {job_id: jobs["*"] | fields for job_id, fields in jobs.items()}


class StandIns:
    def __init__(self, folder, flavour):
        self.folder, self.flavour, self.file = folder, flavour, folder / "state"

    @property
    def state(self):
        return marshal.loads(self.file.read_bytes())

    @contextmanager
    def editing(self):
        with open(self.file, "r+b") as file:
            os.lockf(file.fileno(), os.F_LOCK, 0)
            state = marshal.loads(file.read())
            yield state
            file.seek(0)
            file.write(marshal.dumps(state))

    def set(self, **switches):
        """`down`; `no_history`; `old`, where qstat -u always prints a table; `stale`, where showq lacks new jobs.

        An `old` pbsnodes has no -F. `id_prefix` is what the ids of new jobs start with, such as `Moab.`.
        `setup` is more of the server's attributes. With `cache`, PBS Pro's qstat serves those jobs in UTC-7, and with
        `quiet_cache` it does not say so.
        """
        with self.editing() as state:
            state.update(switches)

    def forget(self, *ids):
        with self.editing() as state:
            state["jobs"] = {job_id: job for job_id, job in state["jobs"].items() if job_id not in ids}

    def calls(self, *programs):
        return [call for call in self.state["calls"] if call[0] in programs or not programs]

    def run(self, number, **variables):
        """Run a submitted script as a node would: from a copy, and in another folder."""
        copy = self.folder / f"{number}.SC"
        copy.write_text(self.state["scripts"][number])
        copy.chmod(0o700)
        return subprocess.run([copy], cwd="/", env=os.environ | variables, capture_output=True, text=True, check=False)
