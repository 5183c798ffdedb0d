"""`list`."""

from argparse import ArgumentParser, Namespace
from datetime import datetime, timezone

from oartui.cli.options import add_owner
from oartui.cli.output import job_as_json, print_json, print_table, warn
from oartui.cli.subcommand import Subcommand, on_cluster
from oartui.cluster.cluster import Cluster
from oartui.model.errors import InputError
from oartui.model.job import STARTED, Job
from oartui.model.text import shortened
from oartui.model.times import parse_moment
from oartui.model.wording import host_ranges, short_duration, short_time
from oartui.query.filter import parse_filter

_LONGEST_NAME = 80
_LONGEST_REASON = 300


def list_jobs(cluster: Cluster, arguments: Namespace) -> int:
    now = datetime.now(timezone.utc)
    matches = parse_filter(arguments.filter)
    since = parse_moment(arguments.since, now) if arguments.since else None
    until = parse_moment(arguments.until, now) if arguments.until else None
    if until and not (since and since <= until):
        raise InputError("--until needs a --since that comes before it.")
    found = cluster.jobs(user=arguments.user, all_users=arguments.all, since=since, until=until)
    jobs = [job for job in found if matches(job)]
    if arguments.json:
        print_json([job_as_json(job) for job in jobs])
    elif jobs:
        heads = ("ID", "NAME", "USER", "STATE", "TIME", "CORES", "SUBMITTED", "WHERE / WHY")
        rows = [heads, *(_cells(job, now) for job in jobs)]
        print_table(rows if arguments.all else [row[:2] + row[3:] for row in rows])
    elif found:
        warn("No job matches the filter.")
    else:
        warn("No jobs in that period." if since else "No unfinished jobs. --since 24h adds those that ended.")
    return 0


def _cells(job: Job, now: datetime) -> tuple[str, ...]:
    used, allowed = (short_duration(span) if span is not None else "-" for span in (job.elapsed, job.walltime))
    where = host_ranges(job.hosts) if job.state in STARTED else ""
    expected = f"expected at {short_time(job.expected_start, now)}" if job.expected_start else ""
    return (
        job.id,
        shortened(job.title or "-", _LONGEST_NAME),
        job.user or "-",
        job.state.value,
        f"{used} / {allowed}",
        str(job.total_cores or "-"),
        short_time(job.submitted, now) if job.submitted else "-",
        shortened("; ".join(filter(None, (where or job.reason, expected))), _LONGEST_REASON),
    )


def _add_options(parser: ArgumentParser) -> None:
    add_owner(parser)
    parser.add_argument("--since", metavar="24h|DATE", help="add the jobs that ended since then")
    parser.add_argument("--until", metavar="DATE", help="and before then")
    parser.add_argument("--filter", default="", metavar="QUERY", help="such as 'state:failed name:train*'")
    parser.add_argument("--json", action="store_true")


LIST = Subcommand("list", "list unfinished jobs, oldest first", on_cluster(list_jobs), _add_options)
