"""`hold`, `resume` and `delete`."""

from argparse import Namespace

from oartui.cli.output import say
from oartui.cluster.cluster import Cluster
from oartui.model.action import Action
from oartui.model.errors import RefusedError
from oartui.model.text import one_line


def act(cluster: Cluster, arguments: Namespace) -> int:
    results = cluster.act(Action(arguments.subcommand), arguments.ids, array=arguments.array)
    for result in results:
        say(one_line(f"{result.id}: {result.message}"))
    refused = sum(not result.ok for result in results)
    if refused:
        raise RefusedError(f"Could not {arguments.subcommand} {refused} of {len(results)}.")
    return 0
