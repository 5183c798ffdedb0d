"""`submit`."""

import signal
import sys
from argparse import Namespace

from oartui.cli.output import say, warn
from oartui.cli.waiting import split_ids, wait_for
from oartui.cluster.cluster import Cluster
from oartui.model.errors import InputError, UnclearSubmissionError
from oartui.model.spec import JobSpec, Plan
from oartui.model.text import excerpt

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
    if misplaced := [word for word in args if word[:2] == "--" and word[2:].replace("-", "_") in vars(arguments)]:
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
    from oartui.submission.sweeps import Account, prepare_sweep, send_sweep  # Jinja is slow to import

    sweep = prepare_sweep(spec, arguments.sweep, cluster.prepare)
    for note in sweep.notes:
        warn(note)
    if arguments.dry_run:
        for row, plan in enumerate(sweep.plans, 1):
            say(f"{chr(10) * (row > 1)}# row {row}")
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
        print(f"oartui: {'Interrupted. ' * bool(interruptions)}{account.summary()}", file=sys.stderr)
    if account.failed:
        return list(account.failed.values())[-1].exit_status
    if interruptions:
        return 130
    return wait_for(cluster, account.ids) if arguments.wait else 0
