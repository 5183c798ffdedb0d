"""`show`."""

from argparse import ArgumentParser, Namespace
from dataclasses import replace
from datetime import datetime, timezone

from oartui.cli.output import job_as_json, print_json, print_table, say
from oartui.cli.subcommand import Subcommand, on_cluster
from oartui.cli.telling import explanation_as_json, facts_of_logs, print_story
from oartui.cluster.cluster import Cluster
from oartui.diagnosis.outlook import outlook
from oartui.diagnosis.summary import event_lines, facts, story
from oartui.model.job import State
from oartui.model.limits import LONGEST_NAME
from oartui.model.text import one_line, shortened


def show(cluster: Cluster, arguments: Namespace) -> int:
    job = cluster.job(arguments.id)
    insight = cluster.insight(job)
    now = datetime.now(timezone.utc)
    if arguments.json:
        usage = job.usage and {"cpu_time": job.usage.cpu_time, "peak_memory": job.usage.peak_memory}
        of_logs = explanation_as_json(job, insight, now)
        print_json({**job_as_json(job), **of_logs, "usage": usage, "raw": job.raw and dict(job.raw)})
        return 0
    say(one_line(f"{job.id} {shortened(job.name or '', LONGEST_NAME)}").strip())
    if job.state is State.RUNNING and outlook(job, insight, now).is_worrying:
        insight = replace(insight, can_extend=cluster.can_extend(job))
    extend_with = "W in the monitor extends it." if job.user == cluster.user else None
    print_story(story(job, {}, insight, now, extend_with))
    say("")
    events = [("" if number else "Events", line) for number, line in enumerate(event_lines(job, now))]
    print_table([*facts_of_logs(job, insight, now), *facts(job, {}, now), *events])
    return 0


def _add_options(parser: ArgumentParser) -> None:
    parser.add_argument("id", metavar="ID")
    parser.add_argument("--json", action="store_true")


SHOW = Subcommand("show", "describe one job", on_cluster(show), _add_options)
