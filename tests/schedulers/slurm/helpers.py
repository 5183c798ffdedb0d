from datetime import datetime, timezone

from oartui.model.spec import Request, Script

LONG_AGO = datetime(2020, 1, 1, tzinfo=timezone.utc)


def by_id(listing):
    assert len({job.id for job in listing.jobs}) == len(listing.jobs)
    return {job.id: job for job in listing.jobs}


def listed(slurm):
    return by_id(slurm.listing(None))


def detail(slurm, job_id):
    [job] = slurm.details([job_id]).jobs
    return job


def plan(slurm, directives=None, shebang="#!/bin/bash\n", **request):
    script = None if directives is None else Script("/w/job.sh", f"{shebang}{directives}\nwork\n")
    return slurm.plan(Request(line="work", cwd="/w", script=script, **request))
