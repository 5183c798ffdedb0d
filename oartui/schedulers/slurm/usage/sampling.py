"""The way into a running job: one step beside its own."""

from oartui.model.errors import RefusedError
from oartui.model.job import Job
from oartui.model.usage import MOST_SAMPLED_HOSTS, SAMPLER_NAME, NodeAccess
from oartui.schedulers.slurm.records import own_number
from oartui.schedulers.slurm.site import Site

_STEPS_OVERLAP_FREELY = (22, 5)
# Those of a job that oartui itself runs in, or the user's defaults, would shape the step.
_INHERITED = (
    "SLURM_JOB*", "SLURM_STEP*", "SLURM_N*", "SLURM_CPU*", "SLURM_MEM*", "SLURM_GPU*", "SLURM_GRES*", "SLURM_T*",
    "SLURM_HINT", "SLURM_EXCLUSIVE", "SLURM_LABELIO", "SLURM_STD*", "SLURM_EXPORT_ENV", "SLURM_CLUSTERS",
    "SLURM_DISTRIBUTION", "SLURM_HOSTFILE", "SRUN_*", "CUDA_VISIBLE_DEVICES",
)  # fmt: skip


def node_access(job: Job, site: Site, first_host_only: bool = False) -> NodeAccess:
    """The first host is the one that runs the batch script."""
    if site.is_older_than(_STEPS_OVERLAP_FREELY):
        raise RefusedError("before Slurm 22.05, a step beside the job's own could hold them up")
    number = own_number(job)
    hosts = min(len(job.hosts) or 1, 1 if first_host_only else MOST_SAMPLED_HOSTS)
    where = [f"--nodelist={host}" for host in job.hosts[:1] if first_host_only]
    shape = (f"--nodes={hosts}", f"--ntasks={hosts}", "--ntasks-per-node=1", "--cpus-per-task=1", *where)
    # With --mem=0 the step takes none of the job's memory.
    manners = ("--overlap", "--mem=0", "--immediate=10", "--mpi=none", "--cpu-bind=none", "--chdir=/", "--quiet")
    return NodeAccess(
        argv=("srun", f"--jobid={number}", f"--job-name={SAMPLER_NAME}", *shape, *manners, "sh"),
        env={**dict.fromkeys(_INHERITED), "OARTUI_SAMPLER": "1"},
        hosts=hosts,
        host_variable="SLURMD_NODENAME",
        marks=(f"SLURM_JOB_ID={number}", "SLURMD_NODENAME=$SLURMD_NODENAME"),
        control_group=f"job_{number}",
        may_have_gpus=bool(job.total_gpus),
    )
