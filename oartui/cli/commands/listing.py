"""`list`."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import datetime, timezone
from functools import cache

from more_itertools import map_reduce

from oartui.cli.options import add_owner
from oartui.cli.output import job_as_json, print_json, print_table, say, warn
from oartui.cli.subcommand import Subcommand, on_cluster
from oartui.cluster.cluster import Cluster
from oartui.diagnosis.flags import flags_of
from oartui.diagnosis.insight import Insight
from oartui.diagnosis.sweep import failures_by_cause, in_one_line
from oartui.model.errors import InputError
from oartui.model.job import STARTED, Job
from oartui.model.text import one_line, shortened
from oartui.model.times import parse_moment
from oartui.model.wording import host_ranges, short_duration, short_time
from oartui.query.filter import parse_filter, with_flags

MOST_LOGS_READ = 500
_MOST_CAUSES = 10
_LONGEST_NAME = 80
_LONGEST_REASON = 300


def list_jobs(cluster: Cluster, arguments: Namespace) -> int:
    now = datetime.now(timezone.utc)
    insights: dict[str, Insight] = {}

    loads = cache(lambda: cluster.metering.loads(found))

    def insight_of(job: Job) -> Insight:
        if job.id not in insights:
            of_logs = cluster.insight(job) if job.started or job.finished else Insight()
            insights[job.id] = replace(of_logs, load=loads().get(job.id))
        return insights[job.id]

    matches = parse_filter(arguments.filter, with_flags(lambda job: flags_of(job, insight_of(job), now)))
    since = parse_moment(arguments.since, now) if arguments.since else None
    until = parse_moment(arguments.until, now) if arguments.until else None
    if until and not (since and since <= until):
        raise InputError("--until needs a --since that comes before it.")
    found = cluster.jobs(user=arguments.user, all_users=arguments.all, since=since, until=until)
    jobs = [job for job in found if matches(job)]
    if arguments.json:
        print_json([job_as_json(job) for job in jobs])
    elif jobs:
        for job in [job for job in jobs if job.started or job.finished][-MOST_LOGS_READ:]:
            insight_of(job)
        _print_jobs(jobs, lambda job: insights.get(job.id, Insight()), now, with_owners=arguments.all)
    elif found:
        warn("No job matches the filter.")
    else:
        warn("No jobs in that period." if since else "No unfinished jobs. --since 24h adds those that ended.")
    return 0


def _print_jobs(jobs: Sequence[Job], insight_of: Callable[[Job], Insight], now: datetime, with_owners: bool) -> None:
    is_needed = {
        "USER": with_owners,
        "GPUS": any(job.total_gpus for job in jobs),
        "QUEUE": len({job.queue for job in jobs}) > 1,
    }
    rows = [_cells(job, insight_of(job), now) for job in jobs]
    heads = [head for head in rows[0] if is_needed.get(head, True)]
    print_table([heads, *([row[head] for head in heads] for row in rows)])
    for array_id, tasks in map_reduce(jobs, lambda job: job.array_id).items():
        if array_id and (failures := failures_by_cause(tasks, insight_of)):
            say("\n" + one_line(f"Array {array_id}: {in_one_line(failures, _MOST_CAUSES)}"))


def _cells(job: Job, insight: Insight, now: datetime) -> dict[str, str]:
    used, allowed = (short_duration(span) if span is not None else "-" for span in (job.elapsed, job.walltime))
    where = host_ranges(job.hosts) if job.state in STARTED else ""
    expected = f"expected at {short_time(job.expected_start, now)}" if job.expected_start else ""
    flags = " ".join(flags_of(job, insight, now))
    cause = insight.diagnosis.gist if insight.diagnosis and insight.diagnosis.is_inferred else None
    why = (f"[{flags}]" if flags else None, where or job.reason, cause, expected)
    return {
        "ID": job.id,
        "NAME": shortened(job.title or "-", _LONGEST_NAME),
        "USER": job.user or "-",
        "STATE": job.state.value,
        "TIME": f"{used} / {allowed}",
        "CORES": str(job.total_cores or "-"),
        "GPUS": str(job.total_gpus or "-"),
        "QUEUE": job.queue or "-",
        "SUBMITTED": short_time(job.submitted, now) if job.submitted else "-",
        "WHERE / WHY": shortened("; ".join(filter(None, why)), _LONGEST_REASON),
    }


def _add_options(parser: ArgumentParser) -> None:
    add_owner(parser)
    parser.add_argument("--since", metavar="24h|DATE", help="add the jobs that ended since then")
    parser.add_argument("--until", metavar="DATE", help="and before then")
    parser.add_argument("--filter", default="", metavar="QUERY", help="such as 'state:failed name:train*'")
    parser.add_argument("--json", action="store_true")


LIST = Subcommand("list", "list unfinished jobs, oldest first", on_cluster(list_jobs), _add_options)
