"""What a retry asks for. The jobs are recorded ones, with their ending and their sizes changed."""

from dataclasses import replace
from datetime import timedelta

import pytest

from oartui.diagnosis.failure.causes import diagnose
from oartui.model.errors import RefusedError
from oartui.model.job import Job, State, Usage
from oartui.model.sizes import MIB
from oartui.model.spec import JobSpec, Request
from oartui.rerun.resources import with_more
from oartui.schedulers.slurm.scheduler import Slurm
from oartui.settings.values import Settings
from oartui.usage.sizing import Run, propose
from tests.schedulers.slurm.helpers import detail
from tests.support.captures import recorded
from tests.support.pbs_replies import answering
from tests.support.recorded_sge import Replayed
from tests.support.recorded_slurm import RecordedSlurm

HOUR = timedelta(hours=1)


def out_of_memory(total, peak=None, **sizes):
    usage = Usage(peak_memory=peak * MIB, memory_of="job") if peak else None
    return Job("777", State.OUT_OF_MEMORY, queue="batch", total_memory=total * MIB, usage=usage, **sizes)


@pytest.fixture
def site():
    return RecordedSlurm()


@pytest.fixture
def slurm(site):
    slurm = Slurm(site, Settings())
    slurm.most_allowed = lambda job: (None, 8000 * MIB)
    return slurm


def script(directives):
    return JobSpec(script="/w/job.sh", script_text=f"#!/bin/sh\n#SBATCH {directives}\n")


@pytest.mark.parametrize(
    ("directives", "job", "option", "words"),
    [
        (
            "-n 4 --mem-per-cpu=100M",
            out_of_memory(400, 512, node_count=4, total_cores=4),
            "cpu=200M",
            "200M of memory for each core",
        ),
        (
            "-n 4 --mem-per-cpu=100M",
            out_of_memory(400, 4000, node_count=1, total_cores=4),
            "cpu=1300M",
            "1300M of memory for each core",
        ),
        (
            "-G 2 --mem-per-gpu=1G",
            out_of_memory(2048, node_count=1, total_gpus=2),
            "gpu=2048M",
            "2G of memory for each GPU",
        ),
        ("-c 2", out_of_memory(200, node_count=1, total_cores=2), "cpu=200M", "200M of memory for each core"),
        (
            "-c 4 --mem-per-cpu=1500M",
            out_of_memory(6000, node_count=1, total_cores=4),
            "cpu=2000M",
            "2000M of memory for each core",
        ),
    ],
)
def test_slurm_is_asked_for_each_core_or_gpu_if_the_job_was(slurm, directives, job, option, words):
    spec, said = with_more([job], script(directives), slurm)

    assert (spec.memory, spec.options, said) == (None, (f"--mem-per-{option}",), f", with {words}")


def test_tasks_that_may_land_on_one_node_get_their_whole_peak_there(slurm):
    job = out_of_memory(400, 512, node_count=4, total_cores=4)

    spec, said = with_more([job], script("-n 4 --mem=100M"), slurm)

    assert (spec.memory, said) == (700 * MIB, ", with 700M of memory for each node")


def test_the_hungriest_task_of_an_array_decides(slurm):
    tasks = [out_of_memory(50, peak, node_count=1) for peak in (60, 314)]

    assert with_more(tasks, script("--mem=50M"), slurm)[0].memory == 500 * MIB


@pytest.mark.parametrize(("had", "peak"), [(8000, None), (4000, 9000)])
def test_a_job_that_no_node_can_hold_is_not_retried(slurm, had, peak):
    with pytest.raises(RefusedError, match="a node"):
        with_more([out_of_memory(had, peak, node_count=1)], script(f"--mem={had}M"), slurm)


def test_a_minimum_time_grows_since_slurm_may_give_no_more(slurm):
    job = Job("777", State.TIMEOUT, walltime=HOUR)

    spec, _ = with_more([job], script("-t 600 --time-min=60"), slurm)

    assert (spec.walltime, spec.options) == (10 * HOUR, ("--time-min=120",))


def test_a_missed_deadline_is_no_walltime(site, slurm):
    site.derive("4", State="DEADLINE")
    job = detail(slurm, "4")

    assert diagnose(job).sentence == "It missed its deadline."
    assert propose([Run(job, None, HOUR)]).walltime is None
    with pytest.raises(RefusedError, match="missed its deadline"):
        with_more([job], JobSpec(command="true"), slurm)


@pytest.mark.parametrize(("number", "state"), [("87", State.OUT_OF_MEMORY), ("88", State.FAILED)])
def test_without_accounting_slurms_line_in_the_log_tells_of_a_kill_for_memory(site, slurm, tmp_path, number, state):
    log = tmp_path / "job.log"
    log.write_text(recorded("slurm-24.11.5", "log-out-of-memory.txt").stdout)
    site.replies["sacct"] = recorded("slurm-22.05.8", "accounting-off.txt")
    site.derive("3", JobArrayID=number, JobID=number, exit_code="9", STDOUT=str(log), STDERR=str(log))

    assert detail(slurm, number).state is state


def test_grid_engine_is_asked_for_each_slot_and_its_soft_limits_grow_too():
    sge = Replayed()
    category = "-l h_rt=3600,s_rt=3300,h_vmem=1G,mem_free=512M -pe mpi 8"
    job = replace(out_of_memory(8192, node_count=2, total_cores=8), raw={"category": category}, walltime=HOUR)

    more_memory, words = with_more([job], JobSpec(command="true"), sge)
    more_time, _ = with_more([replace(job, state=State.TIMEOUT)], JobSpec(command="true"), sge)

    assert (more_memory.options, words) == (("-l h_vmem=2G,mem_free=1G",), ", with 2G of memory for each slot")
    assert (more_time.walltime, more_time.options) == (2 * HOUR, ("-l s_rt=6900",))


@pytest.mark.parametrize(
    ("flavour", "asked", "total", "sent", "words"),
    [
        ("pbspro", "select=4:ncpus=1:mem=1gb", 4096, "select=4:ncpus=1:mem=2gb", "2G of memory for each chunk"),
        ("pbspro", "select=1:mem=1gb+2:mem=2gb", 5120, "select=1:mem=2gb+2:mem=4gb", "10G of memory"),
        ("torque", "nodes=1:ppn=4,pmem=1gb", 0, "pmem=2gb", "2G of memory for each process"),
        ("torque", "nodes=2:ppn=2,mem=4gb", 4096, "mem=8gb", "8G of memory"),
    ],
)
def test_pbs_is_asked_in_the_jobs_own_notation(flavour, asked, total, sent, words):
    pbs = answering(flavour, "")
    job = out_of_memory(total, node_count=1, total_cores=4)

    spec, said = with_more([job], JobSpec(command="true", options=[f"-l {asked}"]), pbs)

    argv = pbs.plan(Request(line="true", cwd="/w", memory=spec.memory, options=tuple(spec.options))).argv
    assert sent in ",".join(argv).split(",")
    assert said == f", with {words}"


def test_a_retry_and_the_advice_both_exceed_a_peak_far_above_the_limit():
    pbs = answering("pbspro", recorded("openpbs-23.06.06", "show-retried.out").stdout)
    [job] = pbs.details(["92"]).jobs

    _, words = with_more([job], JobSpec(command="true", options=["-l select=1:mem=50mb"]), pbs)
    advice = propose([Run(job, None, HOUR, peak_memory=job.usage.peak_memory)])

    assert job.usage.peak_memory < advice.memory == 500 * MIB
    assert words == ", with 500M of memory"
