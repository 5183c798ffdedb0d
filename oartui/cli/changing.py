"""`hold`, `resume`, `delete`, `submit` and `wait`."""

import sys
from argparse import Namespace
from collections.abc import Sequence

from oartui.cli.output import say, warn
from oartui.cluster import Cluster
from oartui.model.action import Action
from oartui.model.errors import RefusedError
from oartui.model.job import State
from oartui.model.spec import JobSpec
from oartui.model.text import one_line
from oartui.submission.checks import check_count

_SAME_NAMED = ("name", "queue", "project", "walltime", "workdir", "stdout", "stderr", "hold")


def act(cluster: Cluster, arguments: Namespace) -> int:
    results = cluster.act(Action(arguments.subcommand), arguments.ids, array=arguments.array)
    for result in results:
        say(one_line(f"{result.id}: {result.message}"))
    refused = sum(not result.ok for result in results)
    if refused:
        raise RefusedError(f"Could not {arguments.subcommand} {refused} of {len(results)}.")
    return 0


def submit(cluster: Cluster, arguments: Namespace) -> int:
    spec = _spec(arguments)
    if arguments.dry_run:
        plan = cluster.prepare(spec)
        say(plan.command_line + (f"\n{plan.stdin}" if plan.stdin else ""))
        for note in plan.notes:
            warn(note)
        return 0
    try:
        ids = cluster.submit(spec)
    except KeyboardInterrupt:
        warn("Interrupted. The job may still go through: look at `oartui list` before sending it again.")
        return 5
    say("\n".join(ids))
    return _wait(cluster, ids) if arguments.wait else 0


def _spec(arguments: Namespace) -> JobSpec:
    script, *args = arguments.script or [None]
    if script is not None and arguments.command is not None:
        args += ["--", *arguments.command] if args else arguments.command
    if misplaced := [word for word in args if word[:2] == "--" and word[2:].replace("-", "_") in vars(arguments)]:
        warn(f"{misplaced[0]} comes after the script, so it goes to the script. Options for oartui come before it.")
    return JobSpec(
        command=arguments.command if script is None else None,
        script=script,
        args=args,
        nodes=check_count(arguments.nodes, "nodes"),
        cores=check_count(arguments.cores, "cores"),
        array=check_count(arguments.array, "array"),
        after=_split_ids(arguments.after),
        after_ok=_split_ids(arguments.after_ok),
        options=arguments.option,
        **{name: getattr(arguments, name) for name in _SAME_NAMED},
    )


def _split_ids(values: Sequence[str]) -> list[str]:
    """`--after "$(oartui submit --array 3 …)"` gives several ids in one word."""
    return [job_id for value in values for job_id in value.replace(",", " ").split() or [value]]


def wait(cluster: Cluster, arguments: Namespace) -> int:
    return _wait(cluster, _split_ids(arguments.ids), arguments.array, arguments.timeout)


def _wait(cluster: Cluster, ids: Sequence[str], array: bool = False, timeout: float | None = None) -> int:
    try:
        jobs = cluster.wait(ids, array=array, timeout=timeout)
    except KeyboardInterrupt:
        warn("Stopped waiting. The jobs go on.")
        return 130
    for job in jobs:
        if job.state is not State.COMPLETED or sys.stderr.isatty():
            warn(one_line(f"{job.id} {job.state}" + (f": {job.reason}" if job.reason else "")))
    return 0 if all(job.state is State.COMPLETED for job in jobs) else 1
