"""`submit`."""

import signal
from argparse import REMAINDER, ArgumentParser, Namespace

from oartui.cli.commands.wait import wait_for
from oartui.cli.output import say, warn
from oartui.cli.subcommand import Subcommand, on_cluster
from oartui.cli.submitting import add_job_options, job_values, print_plan, send
from oartui.cluster.cluster import Cluster
from oartui.model.spec import JobSpec


def submit(cluster: Cluster, arguments: Namespace) -> int:
    spec = _spec(arguments)
    if not arguments.dry_run:
        cluster.check_writable()
    if arguments.sweep:
        return _sweep(cluster, spec, arguments)
    plan = cluster.prepare(spec)
    if arguments.dry_run:
        print_plan(plan)
        return 0
    ids = send(cluster, plan)
    return wait_for(cluster, ids) if arguments.wait else 0


def _spec(arguments: Namespace) -> JobSpec:
    script, *args = arguments.script or [None]
    if script is not None and arguments.command is not None:
        args += ["--", *arguments.command] if args else arguments.command
    own_options = vars(arguments).keys() - {"run", "parser"}
    if misplaced := [word for word in args if word[:2] == "--" and word[2:].replace("-", "_") in own_options]:
        warn(f"{misplaced[0]} comes after the script, so it goes to the script. Options for oartui come before it.")
    command = arguments.command if script is None else None
    return JobSpec(
        command=command,
        script=script,
        args=args,
        array=arguments.array,
        reserve=arguments.reserve,
        **job_values(arguments),
    )


def _sweep(cluster: Cluster, spec: JobSpec, arguments: Namespace) -> int:
    from oartui.submission.sweeps import Account, prepare_sweep, send_sweep  # 5 ms at every start

    sweep = prepare_sweep(spec, arguments.sweep, cluster.prepare)
    for note in sweep.notes:
        warn(note)
    if arguments.dry_run:
        for row, plan in enumerate(sweep.plans, 1):
            say(f"\n# row {row}" if row > 1 else "# row 1")
            print_plan(plan)
        return 0
    account = Account(len(sweep.plans))
    interruptions: list[int] = []

    def interrupt(number: int, _: object) -> None:
        """The first lets the row under way finish, so that there is no doubt about it."""
        interruptions.append(number)
        if len(interruptions) > 1:
            raise KeyboardInterrupt

    def goes_on(row: int) -> bool:
        if row in account.sent:
            say("\n".join(account.sent[row].ids))
        warn(account.line(row))
        return not interruptions

    stops = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
    earlier = {
        number: signal.signal(number, interrupt) for number in stops if signal.getsignal(number) != signal.SIG_IGN
    }
    try:
        send_sweep(sweep, cluster.send, account, goes_on)
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)
        warn(f"Interrupted. {account.summary()}" if interruptions else account.summary())
    if account.failed:
        return list(account.failed.values())[-1].exit_status
    if interruptions:
        return 130
    return wait_for(cluster, account.ids) if arguments.wait else 0


def _add_options(parser: ArgumentParser) -> None:
    parser.usage = "oartui submit [OPTIONS] (SCRIPT [ARG...] | --template NAME | -- COMMAND...)"
    parser.add_argument("script", nargs=REMAINDER, metavar="SCRIPT [ARG...]", help="its directives count")
    add_job_options(parser)
    parser.add_argument(
        "--array", metavar="N", help="N tasks, numbered from 1 in $OARTUI_TASK; or just these: 3,7,10-12"
    )
    parser.add_argument("--reserve", action="store_true", help="with --at: book the resources, and run nothing")
    parser.add_argument("--sweep", metavar="TABLE", help="one job per row of a CSV or TSV file")


SUBMIT = Subcommand("submit", "submit a script or a command, and print the new ids", on_cluster(submit), _add_options)
