"""Slurm, from 20.11 on."""

import re
from collections.abc import Sequence
from datetime import datetime
from functools import cached_property
from typing import TYPE_CHECKING

from oartui.model.action import Order
from oartui.model.capability import Capability
from oartui.model.job import Job, Usage
from oartui.model.node import Booking
from oartui.model.spec import Plan, Reading, Receipt, Request
from oartui.schedulers.common.actions import Change
from oartui.schedulers.interface import Cursor, Listing, NodeListing, Scheduler
from oartui.schedulers.slurm.actions import SlurmChange, shell_in
from oartui.schedulers.slurm.log_paths import with_default_log
from oartui.schedulers.slurm.notes import Notebook
from oartui.schedulers.slurm.queries.commands import Commands
from oartui.schedulers.slurm.queries.finder import Finder
from oartui.schedulers.slurm.records import REST
from oartui.schedulers.slurm.site import Site
from oartui.settings.values import Settings
from oartui.transport.base import Transport

if TYPE_CHECKING:
    from oartui.schedulers.slurm.submit.submitter import Submitter

_NO_ACCOUNTING = (
    "Slurm keeps no accounting here, so a job shows only for some minutes after its end, and without usage."
)


class Slurm(Scheduler):
    title = "Slurm"
    # Suspending a job and giving it more time are for administrators.
    capabilities = frozenset(Capability) - {Capability.CHECKPOINT, Capability.SUSPEND, Capability.EXTEND}
    id_pattern = re.compile(rf"[1-9][0-9]{{0,8}}(_(0|[1-9][0-9]{{0,6}}|{REST})|\+(0|[1-9][0-9]{{0,2}}))?")
    id_example = "4402 or 4410_3"
    batch_size = 1000
    directive = "#SBATCH"
    # The counts look like 4(x2),2.
    hosts_command = (
        'scontrol show hostnames | awk -v counts="$SLURM_JOB_CPUS_PER_NODE" \'BEGIN { split(counts, groups, ",") } '
        '{ if (!left--) { left = split(groups[++g], part, "x") > 1 ? part[2] - 1 : 0 } '
        "for (i = 0; i < part[1] + 0; i++) print }'"
    )
    options_example = "--qos long --constraint avx512"

    def __init__(self, transport: Transport, settings: Settings) -> None:
        super().__init__(transport, settings)
        self._site = Site(transport)
        self._commands = Commands(transport, self._site)
        self._notebook = Notebook(self.notes, transport.user)
        self._finder = Finder(self._commands, self._notebook, self._site)

    @cached_property
    def _submitter(self) -> "Submitter":
        from oartui.schedulers.slurm.submit.submitter import Submitter  # 12 ms, which a listing need not pay

        return Submitter(self.transport, self._site, self._commands, self._finder, self._notebook)

    def site_name(self) -> str | None:
        return self._site.name()

    def version(self) -> str | None:
        return self._site.version()

    def limitations(self) -> list[str]:
        return [_NO_ACCOUNTING] if self._site.accounting_is_off else []

    def listing(self, user: str | None, after: Cursor | None = None) -> Listing:
        return self._finder.listing(user, after)

    def history(self, user: str | None, since: datetime, until: datetime | None = None) -> Listing:
        return self._finder.history(user, since, until)

    def details(self, ids: Sequence[str]) -> Listing:
        listing = self._finder.details([self.check_id(job_id) for job_id in ids])
        if len(ids) == 1:
            listing.jobs = [with_default_log(job, self.transport) for job in listing.jobs]
        return listing

    def tasks(self, array_ids: Sequence[str]) -> Listing:
        return self._finder.tasks([self.check_id(array_id) for array_id in array_ids])

    def change(self, order: Order) -> Change:
        return SlurmChange(order, self.transport, self._finder, self._notebook)

    def usage(self, job: Job) -> Usage | None:
        return self._commands.usage(job)

    def stored_script(self, job: Job) -> str | None:
        return self._commands.stored_script(job)

    def nodes(self) -> NodeListing:
        return self._commands.nodes()

    def bookings(self, until: datetime) -> list[Booking]:
        return self._commands.bookings(until)

    def queues(self) -> list[str]:
        return [name.rstrip("*") for name in self._site.partitions()]

    def read_directives(self, text: str) -> Reading:
        return self._submitter.read_directives(text)

    def plan(self, request: Request) -> Plan:
        return self._submitter.plan(request)

    def submit(self, plan: Plan) -> Receipt:
        return self._submitter.submit(plan)

    def recover(self, job: Job) -> Reading:
        return self._submitter.recover(job, super().recover(job).spec)

    def shell_command(self, job: Job) -> list[str]:
        return shell_in(job)

    def interactive_command(self, request: Request) -> list[str]:
        return self._submitter.interactive_command(request)
