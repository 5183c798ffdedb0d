"""The command line."""

import argparse
from collections.abc import Sequence
from typing import NoReturn

from oartui import __version__
from oartui.model.text import one_line
from oartui.model.times import parse_duration
from oartui.schedulers.registry import REGISTRY

_EXIT_STATUSES = """\
exit status: 0 done, 1 a job ended badly, 2 wrong usage or settings, 3 scheduler unreachable,
4 refused or no such job, 5 unclear whether it was submitted, 124 timed out"""
_SHARED_DEFAULTS = {
    "scheduler": None, "ssh": None, "cluster": None,
    "config": None, "read_only": False, "demo": False, "interval": None, "all": False, "user": None,
}  # fmt: skip


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"oartui: {one_line(message)}. See '{self.prog} --help'.\n")


def _seconds(text: str) -> float:
    duration = parse_duration(text)
    try:
        seconds = float(text) if duration is None else duration.total_seconds()
    except ValueError:
        seconds = -1
    if not 0 <= seconds < 1e9:
        raise argparse.ArgumentTypeError(f"expected a number of seconds, not '{text}'")
    return seconds


def _interval(text: str) -> float:
    if (seconds := _seconds(text)) <= 0:
        raise argparse.ArgumentTypeError("must be above 0")
    return seconds


def _line_count(text: str) -> int:
    if not (text.isascii() and text.isdigit()):
        raise argparse.ArgumentTypeError(f"expected a number of lines, not '{text}'")
    return int(text)


def _add_connection(parser: argparse.ArgumentParser) -> None:
    # Suppressed defaults let these stand before or after the subcommand.
    group = parser.add_argument_group("connection", argument_default=argparse.SUPPRESS)
    group.add_argument("--scheduler", type=str.lower, choices=REGISTRY, help="instead of the one that is installed")
    group.add_argument("--ssh", metavar="HOST", help="reach the cluster over SSH; nothing is installed there")
    group.add_argument("--cluster", metavar="PROFILE", help="one that the settings name")
    group.add_argument("--interval", type=_interval, metavar="SECONDS", help="fix the pause between polls")
    group.add_argument("--read-only", action="store_true", help="refuse every change")
    group.add_argument("--config", metavar="FILE", help="settings to use instead of your own")
    group.add_argument("--demo", action="store_true", help="example jobs on this machine, removed on exit")


def _add_owner(parser: argparse.ArgumentParser) -> None:
    group = parser.add_mutually_exclusive_group()
    group.add_argument("--all", action="store_true", default=argparse.SUPPRESS, help="everyone's jobs")
    group.add_argument("--user", metavar="NAME", default=argparse.SUPPRESS, help="that user's jobs")


def _add_submit_options(submit: argparse.ArgumentParser) -> None:
    submit.usage = "oartui submit [OPTIONS] (SCRIPT [ARG...] | --template NAME | -- COMMAND...)"
    submit.add_argument("script", nargs=argparse.REMAINDER, metavar="SCRIPT [ARG...]", help="its directives count")
    for option in ("name", "queue", "project"):
        submit.add_argument(f"--{option}")
    submit.add_argument("--nodes", metavar="N")
    submit.add_argument("--cores", metavar="N", help="per node")
    submit.add_argument("--gpus", metavar="N", help="per node")
    submit.add_argument("--memory", metavar="SIZE", help="per node: 16G or 500M")
    submit.add_argument("--walltime", metavar="TIME", help="2h, 90m, 1d12h or H:MM:SS")
    submit.add_argument("--workdir", metavar="FOLDER", help="where the job runs")
    submit.add_argument("--stdout", metavar="FILE")
    submit.add_argument("--stderr", metavar="FILE")
    submit.add_argument(
        "--array", metavar="N", help="N tasks, numbered from 1 in $OARTUI_TASK; or just these: 3,7,10-12"
    )
    submit.add_argument("--after", action="append", default=[], metavar="ID", help="once that job has ended")
    submit.add_argument("--after-ok", action="append", default=[], metavar="ID", help="once it has completed")
    submit.add_argument("--hold", action="store_true", help="keep it from starting until it is resumed")
    submit.add_argument(
        "--option",
        action="append",
        default=[],
        metavar="ARG",
        help="for the scheduler: --option='-t besteffort'",
    )
    submit.add_argument("--template", metavar="NAME", help="serial, array, gpu, mpi, one of your own, or a .j2 file")
    submit.add_argument("--var", action="append", default=[], metavar="KEY=VALUE", help="a value for the template")
    submit.add_argument("--sweep", metavar="TABLE", help="one job per row of a CSV or TSV file")
    submit.add_argument("--dry-run", action="store_true", help="print what would be sent")
    submit.add_argument("--wait", action="store_true", help="wait until it has ended")


def build_parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="oartui",
        description="Watch, submit and control batch jobs. Without a command, opens the monitor.",
        epilog=_EXIT_STATUSES,
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"oartui {__version__}")
    _add_owner(parser)
    _add_connection(parser)
    commands = parser.add_subparsers(dest="subcommand", metavar="COMMAND", title="commands")

    def command(name: str, summary: str) -> argparse.ArgumentParser:
        added = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        _add_connection(added)
        return added

    listing = command("list", "list unfinished jobs, oldest first")
    _add_owner(listing)
    listing.add_argument("--since", metavar="24h|DATE", help="add the jobs that ended since then")
    listing.add_argument("--until", metavar="DATE", help="and before then")
    listing.add_argument("--filter", default="", metavar="QUERY", help="such as 'state:failed name:train*'")
    listing.add_argument("--json", action="store_true")

    show = command("show", "describe one job")
    show.add_argument("id", metavar="ID")
    show.add_argument("--json", action="store_true")

    logs = command("logs", "print a job's log")
    logs.add_argument("id", metavar="ID")
    logs.add_argument("--stderr", action="store_true", help="instead of stdout")
    logs.add_argument("-n", type=_line_count, dest="lines", metavar="LINES", help="only the last lines")
    logs.add_argument("-f", action="store_true", dest="follow", help="follow it until the job ends")

    for name, summary in (
        ("hold", "keep waiting jobs from starting"),
        ("resume", "release held jobs"),
        ("delete", "stop or remove jobs, without asking"),
        ("wait", "wait until jobs have ended"),
    ):
        on_jobs = command(name, summary)
        on_jobs.add_argument("ids", nargs="+", metavar="ID")
        on_jobs.add_argument("--array", action="store_true", help="all tasks of each job's array")
        if name == "wait":
            on_jobs.add_argument("--timeout", type=_seconds, metavar="SECONDS")

    command("nodes", "list the hosts, and what is free").add_argument("--json", action="store_true")
    command("completion", "print the completion script for a shell").add_argument("shell", choices=("bash", "zsh"))
    command("doctor", "report what was found and how it answers; changes nothing")
    _add_submit_options(command("submit", "submit a script or a command, and print the new ids"))
    return parser


def parse_arguments(argv: Sequence[str]) -> argparse.Namespace:
    words, after_dashes = list(argv), None
    if "--" in words and "submit" in words[: words.index("--")]:
        words, after_dashes = words[: words.index("--")], words[words.index("--") + 1 :]
    parser = build_parser()
    arguments = argparse.Namespace(**{**_SHARED_DEFAULTS, **vars(parser.parse_args(words))}, command=after_dashes)
    if arguments.all and arguments.user:
        parser.error("give --all or --user, not both")
    if arguments.demo and (arguments.scheduler or arguments.ssh or arguments.cluster):
        parser.error("--demo runs on this machine, so it takes no --scheduler, --ssh or --cluster")
    return arguments
