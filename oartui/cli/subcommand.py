"""What a subcommand is, and how it gets its cluster."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, replace

from oartui.cli.output import warn
from oartui.cluster.cluster import Cluster
from oartui.cluster.connect import open_cluster, settings_for
from oartui.cluster.demo import Demo
from oartui.model.errors import NoSchedulerError
from oartui.settings.values import THIS_MACHINE, Settings

Run = Callable[[Namespace], int]


@dataclass(frozen=True, slots=True)
class Subcommand:
    """Add it to `parser.SUBCOMMANDS`."""

    name: str
    summary: str
    run: Run
    """Returns the exit status."""
    add_options: Callable[[ArgumentParser], object] = lambda parser: None


def settings_of(arguments: Namespace) -> Settings:
    return settings_for(arguments.config, "" if arguments.demo else arguments.cluster, arguments.ssh)


def on_cluster(work: Callable[[Cluster, Namespace], int]) -> Run:
    """For a subcommand that works on the cluster which the connection options name."""

    def run(arguments: Namespace) -> int:
        with ExitStack() as closing:
            cluster = closing.enter_context(_open(arguments, closing))
            cluster.on_warning = warn
            return work(cluster, arguments)

    return run


def _open(arguments: Namespace, closing: ExitStack) -> Cluster:
    settings = settings_of(arguments)
    settings = replace(settings, interval=arguments.interval or settings.interval)
    if arguments.demo:
        demo = Demo(settings, arguments.read_only)
        closing.callback(demo.remove)
        return demo.cluster
    try:
        return open_cluster(settings, arguments.scheduler, arguments.read_only)
    except NoSchedulerError as error:
        advice = f"Load your scheduler's module, or use --scheduler {THIS_MACHINE} to run jobs on this machine."
        raise NoSchedulerError(f"{error} {advice}") from None
