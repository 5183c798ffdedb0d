"""`list`, `show` and `logs`."""

import sys
from argparse import Namespace
from dataclasses import replace
from datetime import datetime, timezone

from oartui.cli.output import job_as_json, print_json, print_table, say, warn
from oartui.cluster.cluster import Cluster
from oartui.diagnosis.outlook import outlook
from oartui.diagnosis.summary import Tone, event_lines, facts, story
from oartui.logs.stream import harmless
from oartui.model.errors import InputError
from oartui.model.job import STARTED, Job, State
from oartui.model.text import encode, one_line
from oartui.model.times import parse_moment
from oartui.model.wording import host_ranges, short_duration, short_time
from oartui.query.filter import parse_filter


def list_jobs(cluster: Cluster, arguments: Namespace) -> int:
    now = datetime.now(timezone.utc)
    matches = parse_filter(arguments.filter)
    since, until = (text and parse_moment(text, now) for text in (arguments.since, arguments.until))
    if until and not (since and since <= until):
        raise InputError("--until needs a --since that comes before it.")
    found = cluster.jobs(user=arguments.user, all_users=arguments.all, since=since or None, until=until or None)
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
        job.name or "-",
        job.user or "-",
        job.state.value,
        f"{used} / {allowed}",
        str(job.total_cores or "-"),
        short_time(job.submitted, now) if job.submitted else "-",
        "; ".join(filter(None, (where or job.reason, expected))),
    )


def show(cluster: Cluster, arguments: Namespace) -> int:
    job = cluster.job(arguments.id)
    if arguments.json:
        usage = job.usage and {"cpu_time": job.usage.cpu_time, "peak_memory": job.usage.peak_memory}
        print_json({**job_as_json(job), "usage": usage, "raw": job.raw and dict(job.raw)})
        return 0
    now = datetime.now(timezone.utc)
    say(one_line(f"{job.id} {job.name or ''}").strip())
    insight = cluster.insight(job)
    if job.state is State.RUNNING and outlook(job, insight, now).is_worrying:
        insight = replace(insight, can_extend=cluster.backend.can_extend(job))
    extend_with = "W in the monitor extends it." if job.user == cluster.user else None
    for text, tone in story(job, {}, insight, now, extend_with):
        say("    " * (tone is Tone.EVIDENCE) + one_line(text))
    say("")
    events = [("" if number else "Events", line) for number, line in enumerate(event_lines(job, now))]
    print_table([*facts(job, {}, now), *events])
    return 0


def logs(cluster: Cluster, arguments: Namespace) -> int:
    for text in cluster.log_pieces(arguments.id, arguments.stderr, arguments.lines, arguments.follow):
        sys.stdout.buffer.write(encode(harmless(text)))
        sys.stdout.buffer.flush()
    return 0
