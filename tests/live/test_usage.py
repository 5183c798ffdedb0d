"""Jobs of known load and size, each beside a neighbour on its node."""

import fcntl
import json
import tempfile
from pathlib import Path

import pytest

from tests.live.test_contract import WAIT, lab  # noqa: F401
from tests.support.load import INTERPRETER_MEGABYTES, LOAD
from tests.support.terminal import Terminal
from tests.support.waiting import until


@pytest.fixture
def alone():
    """The labs share one table of processes, and their jobs' ids."""
    with open(Path(tempfile.gettempdir()) / f"oartui-load-{Path.home().name}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def loaded(lab, cores, megabytes):
    memory = ("--memory", "1G") if lab.scheduler == "slurm" else ()
    return lab.submit("--cores", 1, *memory, "--", "./load", cores, megabytes, 600)


def has_loaded(lab, job_id):
    until(lambda: "loaded" in lab.oartui("logs", job_id, status=None).stdout, pause=0.5)


def live(lab, job_id):
    done = lab.oartui("show", job_id, "--live", "--json")
    return json.loads(done.stdout)["usage"], done.stderr


def test_a_sample_is_the_jobs_alone_and_right_within_15_percent(lab, alone):
    lab.write("load", LOAD)
    subject = loaded(lab, 0.25, 200)
    neighbour = loaded(lab, 0.1, 400)
    try:
        has_loaded(lab, subject)
        usage, said = live(lab, subject)
        if lab.name == "sge":
            assert "No live figures: Grid Engine offers no way into a job" in said
            return
        has_loaded(lab, neighbour)
        assert lab.show(subject)["hosts"] == lab.show(neighbour)["hosts"]
        assert usage["memory"] / 2**20 == pytest.approx(200 + INTERPRETER_MEGABYTES, rel=0.15)
        until(lambda: live(lab, subject)[0]["cores_busy"] == pytest.approx(0.25, rel=0.15), lambda: live(lab, subject))
        assert "read-only" in lab.oartui("--read-only", "show", subject, "--live").stderr
    finally:
        lab.oartui("delete", subject, neighbour)


@pytest.mark.lab
@pytest.mark.parametrize("name", [pytest.param(n, marks=pytest.mark.xdist_group(n)) for n in ("slurm", "slurm-new")])
def test_the_screen_starts_one_step_on_all_nodes_which_changes_nothing(name, request):
    lab = request.getfixturevalue(name.replace("-", "_") + "_lab")
    lab.new_folder()
    lab.empty_queue()
    script = "srun sh -c 'until [ -e stop ]; do sleep 0.2; done'; srun true"
    job_id = lab.run("sbatch", "--parsable", "-N2", "--qos=single", "--wrap", script).stdout.strip()
    lab.reaches(job_id, "running")
    with Terminal(lab.argv(*lab.python("-m", "oartui")), (160, 48), cwd=lab.folder) as terminal:
        terminal.shows_row("cpu", "of 2")
        terminal.shows_row("node2", "cores")
        terminal.press("3")
        terminal.shows("1 of 1 running jobs (QOS single, per user)")
        terminal.press("1")
        terminal.shows_row("cpu", "of 2")
        lab.write("stop", "")
        lab.oartui(*WAIT, job_id)

    steps = lab.run("sacct", "-nP", "-j", job_id, "-o", "JobName").stdout.split()
    assert steps.count("oartui-sampler") == 1
    assert (
        lab.run("sacct", "-nPX", "-j", job_id, "-o", "State,ExitCode,DerivedExitCode").stdout == "COMPLETED|0:0|0:0\n"
    )


@pytest.mark.lab
@pytest.mark.xdist_group("slurm-new")
def test_a_report_proposes_what_native_jobs_needed(slurm_new_lab):
    lab = slurm_new_lab
    lab.new_folder()
    lab.empty_queue()
    name = lab.folder.name
    lab.write("load", LOAD)
    lab.write("two.sh", "#!/bin/sh\nsrun ./load 0.02 150 12\n")
    submit = ("sbatch", "--parsable", "--mem=2G", "-t", 60)
    ids = [lab.run(*submit, "-J", name, "-c4", "load", 0.02, 150, 12).stdout.strip() for _ in range(2)]
    ids += [lab.run(*submit, "-J", f"{name}-n", "-N2", "two.sh").stdout.strip() for _ in range(2)]
    lab.oartui(*WAIT, *ids)

    def families():
        report = json.loads(lab.oartui("report", "--json").stdout)
        found = {each["name"]: each for each in report["families"] if each["name"].startswith(name)}
        return sum(each["jobs"] for each in found.values()) == 4 and (found, report["standing"])

    found, standing = until(families, pause=1)
    single = found[name]
    assert single["cpu_efficiency"] < 0.1 and single["longest"] >= 12
    assert (single["proposed"]["cores"], single["proposed"]["walltime"]) == (1, 300)
    assert 150 << 20 < single["peak_memory"] < single["proposed"]["memory"] < 1 << 30
    assert found[f"{name}-n"]["proposed"] == {"walltime": 300, "memory": None, "cores": None}
    assert 0 < standing["fair_share"]["research"] <= 1
