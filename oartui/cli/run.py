"""Running one subcommand."""

from argparse import Namespace
from dataclasses import replace

from oartui.cli import changing, looking, nodes, submitting, waiting
from oartui.cli.output import warn
from oartui.cluster.connect import open_cluster
from oartui.model.errors import NoSchedulerError
from oartui.schedulers.registry import THIS_MACHINE
from oartui.settings.values import Settings

_SUBCOMMANDS = {
    "list": looking.list_jobs,
    "nodes": nodes.nodes,
    "show": looking.show,
    "logs": looking.logs,
    "hold": changing.act,
    "resume": changing.act,
    "delete": changing.act,
    "submit": submitting.submit,
    "wait": waiting.wait,
}


def run_subcommand(arguments: Namespace, settings: Settings) -> int:
    settings = replace(settings, interval=arguments.interval or settings.interval)
    if arguments.subcommand == "doctor":
        from oartui.cli.doctor import doctor

        return doctor(arguments, settings)
    if arguments.subcommand == "completion":
        from oartui.cli.completion import print_completion

        return print_completion(arguments.shell)
    demo = None
    if arguments.demo:
        from oartui.demo import Demo

        demo = Demo(settings, arguments.read_only)
    try:
        with demo.cluster if demo else open_cluster(settings, arguments.scheduler, arguments.read_only) as cluster:
            cluster.on_warning = warn
            return _SUBCOMMANDS[arguments.subcommand](cluster, arguments)
    except NoSchedulerError as error:
        raise NoSchedulerError(
            f"{error} Load your scheduler's module, or use --scheduler {THIS_MACHINE} to run jobs on this machine."
        ) from None
    finally:
        if demo:
            demo.remove()
