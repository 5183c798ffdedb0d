"""`logs`."""

import sys
from argparse import ArgumentParser, ArgumentTypeError, Namespace

from oartui.cli.subcommand import Subcommand, on_cluster
from oartui.cluster.cluster import Cluster
from oartui.logs.stream import harmless
from oartui.model.text import encode


def logs(cluster: Cluster, arguments: Namespace) -> int:
    for text in cluster.log_pieces(arguments.id, arguments.stderr, arguments.lines, arguments.follow):
        sys.stdout.buffer.write(encode(harmless(text)))
        sys.stdout.buffer.flush()
    return 0


def _line_count(text: str) -> int:
    if not (text.isascii() and text.isdigit()):
        raise ArgumentTypeError(f"expected a number of lines, not '{text}'")
    return int(text)


def _add_options(parser: ArgumentParser) -> None:
    parser.add_argument("id", metavar="ID")
    parser.add_argument("--stderr", action="store_true", help="instead of stdout")
    parser.add_argument("-n", type=_line_count, dest="lines", metavar="LINES", help="only the last lines")
    parser.add_argument("-f", action="store_true", dest="follow", help="follow it until the job ends")


LOGS = Subcommand("logs", "print a job's log", on_cluster(logs), _add_options)
