"""`when`."""

from argparse import ArgumentParser, Namespace

from oartui.cli.output import print_json, print_table, warn
from oartui.cli.subcommand import Subcommand, on_cluster
from oartui.cli.submitting import add_request_options, request_values
from oartui.cluster.cluster import Cluster
from oartui.cluster.lookup import now

SLOT_KEYS = ("queue", "start", "changes", "certain")


def when(cluster: Cluster, arguments: Namespace) -> int:
    from oartui.cluster.when import change_in_words, start_in_words  # every start reads this module

    slots = cluster.when(**request_values(arguments))
    own = next(slot for slot in slots if not slot.changes)
    if arguments.json:
        if own.start is None:
            warn(f"As asked, {'it can never run' if own.is_impossible else 'its start is not known'}: {own.why}.")
        print_json([{key: getattr(slot, key) for key in SLOT_KEYS} for slot in slots])
        return 0
    rows = [(start_in_words(slot, now()), slot.queue or "-", change_in_words(slot, own)) for slot in slots]
    print_table([("ESTIMATED START", "QUEUE", "REQUEST"), *rows])
    return 0


def _add_options(parser: ArgumentParser) -> None:
    add_request_options(parser)
    parser.add_argument("--json", action="store_true")


WHEN = Subcommand("when", "estimate when a request could start", on_cluster(when), _add_options)
