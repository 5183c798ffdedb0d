"""`show`."""

from argparse import ArgumentParser, Namespace
from dataclasses import replace
from datetime import datetime, timezone

from oartui.cli.output import job_as_json, print_json, print_table, say
from oartui.cli.subcommand import Subcommand, on_cluster
from oartui.cluster.cluster import Cluster
from oartui.diagnosis.outlook import outlook
from oartui.diagnosis.summary import Tone, event_lines, facts, story
from oartui.model.job import State
from oartui.model.limits import LONGEST_NAME
from oartui.model.text import one_line, shortened


def show(cluster: Cluster, arguments: Namespace) -> int:
    job = cluster.job(arguments.id)
    if arguments.json:
        usage = job.usage and {"cpu_time": job.usage.cpu_time, "peak_memory": job.usage.peak_memory}
        print_json({**job_as_json(job), "usage": usage, "raw": job.raw and dict(job.raw)})
        return 0
    now = datetime.now(timezone.utc)
    say(one_line(f"{job.id} {shortened(job.name or '', LONGEST_NAME)}").strip())
    insight = cluster.insight(job)
    if job.state is State.RUNNING and outlook(job, insight, now).is_worrying:
        insight = replace(insight, can_extend=cluster.can_extend(job))
    extend_with = "W in the monitor extends it." if job.user == cluster.user else None
    for text, tone in story(job, {}, insight, now, extend_with):
        say(f"    {one_line(text)}" if tone is Tone.EVIDENCE else one_line(text))
    say("")
    events = [("" if number else "Events", line) for number, line in enumerate(event_lines(job, now))]
    print_table([*facts(job, {}, now), *events])
    return 0


def _add_options(parser: ArgumentParser) -> None:
    parser.add_argument("id", metavar="ID")
    parser.add_argument("--json", action="store_true")


SHOW = Subcommand("show", "describe one job", on_cluster(show), _add_options)
