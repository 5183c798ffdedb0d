"""`submit`."""

import signal
from argparse import REMAINDER, ArgumentParser, Namespace

from oartui.cli.commands.wait import wait_for
from oartui.cli.options import split_ids
from oartui.cli.output import say, warn
from oartui.cli.subcommand import Subcommand, on_cluster
from oartui.cluster.cluster import Cluster
from oartui.model.errors import InputError, UnclearSubmissionError
from oartui.model.spec import JobSpec, Plan
from oartui.model.text import excerpt
from oartui.submission.sweeps import Account, prepare_sweep, send_sweep

_SAME_NAMED = (
    "name", "queue", "project", "nodes", "cores", "gpus", "memory", "walltime", "workdir", "stdout", "stderr", "array",
    "hold", "template",
)  # fmt: skip


def submit(cluster: Cluster, arguments: Namespace) -> int:
    spec = _spec(arguments)
    if not arguments.dry_run:
        cluster.check_writable()
    if arguments.sweep:
        return _sweep(cluster, spec, arguments)
    plan = cluster.prepare(spec)
    if arguments.dry_run:
        _print_plan(plan)
        return 0
    try:
        receipt = cluster.send(plan)
    except KeyboardInterrupt:
        raise UnclearSubmissionError(
            "Interrupted. The job may still go through: look at `oartui list` first."
        ) from None
    for note in receipt.notes:
        warn(note)
    say("\n".join(receipt.ids))
    return wait_for(cluster, receipt.ids) if arguments.wait else 0


def _print_plan(plan: Plan) -> None:
    say(plan.command_line)
    for title, text in (*([("its standard input", plan.stdin)] if plan.stdin else []), *plan.files):
        say(f"\n# {title}\n{text.rstrip()}")
    for note in plan.notes:
        warn(note)


def _spec(arguments: Namespace) -> JobSpec:
    script, *args = arguments.script or [None]
    if script is not None and arguments.command is not None:
        args += ["--", *arguments.command] if args else arguments.command
    own_options = vars(arguments).keys() - {"run", "parser"}
    if misplaced := [word for word in args if word[:2] == "--" and word[2:].replace("-", "_") in own_options]:
        warn(f"{misplaced[0]} comes after the script, so it goes to the script. Options for oartui come before it.")
    if malformed := [pair for pair in arguments.var if not pair.partition("=")[0].isidentifier() or "=" not in pair]:
        raise InputError(f"--var takes KEY=VALUE, not {excerpt(malformed[0])}.")
    return JobSpec(
        command=arguments.command if script is None else None,
        script=script,
        args=args,
        variables=dict(pair.split("=", 1) for pair in arguments.var),
        after=split_ids(arguments.after),
        after_ok=split_ids(arguments.after_ok),
        options=arguments.option,
        **{name: getattr(arguments, name) for name in _SAME_NAMED},
    )


def _sweep(cluster: Cluster, spec: JobSpec, arguments: Namespace) -> int:
    sweep = prepare_sweep(spec, arguments.sweep, cluster.prepare)
    for note in sweep.notes:
        warn(note)
    if arguments.dry_run:
        for row, plan in enumerate(sweep.plans, 1):
            say(f"\n# row {row}" if row > 1 else "# row 1")
            _print_plan(plan)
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
    for option in ("name", "queue", "project"):
        parser.add_argument(f"--{option}")
    parser.add_argument("--nodes", metavar="N")
    parser.add_argument("--cores", metavar="N", help="per node")
    parser.add_argument("--gpus", metavar="N", help="per node")
    parser.add_argument("--memory", metavar="SIZE", help="per node: 16G or 500M")
    parser.add_argument("--walltime", metavar="TIME", help="2h, 90m, 1d12h or H:MM:SS")
    parser.add_argument("--workdir", metavar="FOLDER", help="where the job runs")
    parser.add_argument("--stdout", metavar="FILE")
    parser.add_argument("--stderr", metavar="FILE")
    parser.add_argument(
        "--array", metavar="N", help="N tasks, numbered from 1 in $OARTUI_TASK; or just these: 3,7,10-12"
    )
    parser.add_argument("--after", action="append", default=[], metavar="ID", help="once that job has ended")
    parser.add_argument("--after-ok", action="append", default=[], metavar="ID", help="once it has completed")
    parser.add_argument("--hold", action="store_true", help="keep it from starting until it is resumed")
    parser.add_argument(
        "--option",
        action="append",
        default=[],
        metavar="ARG",
        help="for the scheduler: --option='-t besteffort'",
    )
    parser.add_argument("--template", metavar="NAME", help="serial, array, gpu, mpi, one of your own, or a .j2 file")
    parser.add_argument("--var", action="append", default=[], metavar="KEY=VALUE", help="a value for the template")
    parser.add_argument("--sweep", metavar="TABLE", help="one job per row of a CSV or TSV file")
    parser.add_argument("--dry-run", action="store_true", help="print what would be sent")
    parser.add_argument("--wait", action="store_true", help="wait until it has ended")


SUBMIT = Subcommand("submit", "submit a script or a command, and print the new ids", on_cluster(submit), _add_options)
