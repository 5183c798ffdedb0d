"""`oartui doctor`: what was found and how it answers, in a form to paste into a bug report."""

import os
import platform
import time
from argparse import Namespace
from collections.abc import Callable
from dataclasses import replace
from datetime import datetime, timedelta, timezone
from importlib import metadata
from typing import TypeVar

from oartui import __version__
from oartui.cli.output import print_table, say
from oartui.cluster.connect import chosen_scheduler, open_transport
from oartui.model.errors import OartuiError
from oartui.model.text import one_line, shell_line
from oartui.model.wording import counted, listed
from oartui.schedulers.detection import Probe, candidates, choose, start_probes
from oartui.schedulers.interface import Capability, Listing, Scheduler
from oartui.schedulers.registry import REGISTRY, scheduler_class
from oartui.settings.values import Settings
from oartui.transport.base import Transport

T = TypeVar("T")


def doctor(arguments: Namespace, settings: Settings) -> int:
    settings = replace(settings, read_only=True)
    named = chosen_scheduler(settings, arguments.scheduler)
    transport = open_transport(settings)
    try:
        _describe_setup(settings, transport)
        backend = scheduler_class(named)(transport, settings) if named else _look_around(transport, settings)
        return _examine(backend, "as asked" if named else "found")
    finally:
        transport.close()


def _installed_version(package: str) -> str:
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return "unknown"


def _describe_setup(settings: Settings, transport: Transport) -> None:
    terminal = (f"{name}={os.environ[name]}" for name in ("TERM", "COLORTERM", "LANG", "LC_ALL") if name in os.environ)
    print_table(
        [
            ("oartui", f"{__version__}, Textual {_installed_version('textual')}, Python {platform.python_version()}"),
            ("System", platform.platform()),
            ("Account", f"{transport.user} on {transport.host}"),
            ("Terminal", " ".join(terminal)),
            ("Settings", ", ".join(map(str, dict.fromkeys(settings.origins.values()))) or "none"),
            ("State", transport.state_folder),
        ]
    )


def _look_around(transport: Transport, settings: Settings) -> Scheduler:
    names = candidates(transport)
    answers = start_probes(names, [transport.fork() for _ in names], settings, transport.user)
    probes = {probe.name: probe for probe in (answers.get() for _ in names)}
    say("\nSchedulers")
    print_table([(f"  {name}", _finding(probes.get(name), e.command)) for name, e in REGISTRY.items() if e.command])
    backend = choose(list(probes.values()), transport).backend
    assert backend is not None
    return backend


def _finding(probe: Probe | None, command: str) -> str:
    if probe is None:
        return f"no {command} on the PATH"
    if probe.error:
        return f"no answer after {probe.seconds:.2f} s: {probe.error}"
    return f"answered in {probe.seconds:.2f} s" if probe.backend else f"this {command} is another scheduler's"


def _examine(backend: Scheduler, how: str) -> int:
    user, journal = backend.transport.user, backend.transport.journal
    failures = []

    def check(what: str, query: Callable[[], T], describe: Callable[[T], str]) -> T | None:
        began, result = time.time(), None
        try:
            outcome = describe(result := query())
        except OartuiError as error:
            outcome = f"FAILED: {error}"
            failures.append(what)
        say(one_line(f"  {what} ({time.time() - began:.2f} s): {outcome}"))
        for entry in journal.entries():
            if entry.started >= began:
                say(one_line(f"      {shell_line(entry.argv)[:300]}  ({entry.outcome})"))
        return result

    def describe(listing: Listing) -> str:
        return "; ".join([counted(len(listing.jobs), "job"), *listing.warnings[:3]])

    say(f"\nQueries to {backend.title} ({how})")
    check("version", lambda: backend.version() or "none given", str)
    day_ago = datetime.now(timezone.utc) - timedelta(days=1)
    listings = [
        check("my unfinished jobs", lambda: backend.listing(user), describe),
        check("my jobs that ended in a day", lambda: backend.history(user, day_ago), describe),
    ]
    if sample := [job.id for listing in listings if listing for job in listing.jobs[:3]]:
        check("details", lambda: backend.details(list(dict.fromkeys(sample))), describe)
    if Capability.QUEUES in backend.capabilities:
        check("queues", backend.queues, lambda queues: listed(queues, 12) or "none learned")
    say("\nUnavailable here")
    lacking = [capability.value for capability in Capability if capability not in backend.capabilities]
    for line in [*backend.limitations(), *([f"Not offered on {backend.title}: {'; '.join(lacking)}."] * bool(lacking))]:
        say(f"  {line}")
    return 3 if failures else 0
