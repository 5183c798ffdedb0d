"""`resubmit`."""

from argparse import ArgumentParser, Namespace
from functools import partial

from oartui.cli.commands.wait import wait_for
from oartui.cli.output import warn
from oartui.cli.subcommand import Subcommand, on_cluster
from oartui.cli.submitting import add_job_options, job_values, named_values, print_plan, send
from oartui.cluster.cluster import Cluster


def resubmit(cluster: Cluster, arguments: Namespace) -> int:
    if not arguments.dry_run:
        cluster.check_writable()
    changes = job_values(arguments)
    if arguments.script:
        changes["script"] = arguments.script
    if arguments.set:
        changes["parameters"] = named_values("--set", arguments.set)
    again = cluster.resubmission(cluster.lookup.ids(arguments.ids), arguments.array, arguments.force, changes)
    if arguments.dry_run:
        for plan in again.plans:
            print_plan(plan)
        for sentence in again.behind.sentences():
            warn(sentence)
        return 0
    ids = again.send(partial(send, cluster), warn)
    return wait_for(cluster, ids) if arguments.wait and ids else 0


def _add_options(parser: ArgumentParser) -> None:
    parser.add_argument("ids", nargs="+", metavar="ID")
    parser.add_argument("--array", action="store_true", help="the tasks of each job's array that ended badly")
    parser.add_argument("--force", action="store_true", help="even if something cannot be recovered")
    parser.add_argument("--script", metavar="FILE", help="this file as it is now, instead of the script as it ran")
    parser.add_argument(
        "--set",
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help="change one of the job's arguments or variables",
    )
    add_job_options(parser)


RESUBMIT = Subcommand(
    "resubmit",
    "run ended jobs again as they were, and print the new ids",
    on_cluster(resubmit, in_turn=True),
    _add_options,
)
