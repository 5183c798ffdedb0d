"""Torque."""

import re
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime

from oartui.model.action import Order
from oartui.model.capability import Capability
from oartui.model.cause import Cause
from oartui.schedulers.common.actions import OrderSender
from oartui.schedulers.interface import Cursor, Listing, NodeListing
from oartui.schedulers.pbs import states
from oartui.schedulers.pbs.actions import QstatOrderSender
from oartui.schedulers.pbs.flavour import ArrayRules, DependencyRules, Flavour, LogRules
from oartui.schedulers.pbs.nodes import hosts, records
from oartui.schedulers.pbs.queries import Qstat, ended_within
from oartui.schedulers.pbs.records import Fields, xml_fields, xml_records
from oartui.schedulers.pbs.scheduler import COMMON_CAPABILITIES, QstatFamily
from oartui.schedulers.pbs.values import array_of
from oartui.settings.values import Settings
from oartui.transport.base import Reply, Transport

_RECORDS_PER_CONNECTION = 20
"""qstat connects once for each id, which is taken to cost the server as much as this many records."""

TORQUE = Flavour(
    title="Torque",
    array_of=array_of,
    submit="qsub",
    prefixes=("#PBS",),
    switches="EfhInVxXz",
    valued="aAbcCdDeFjkKlLmMNopPqrStTuvwW",
    not_for_batch=("-I", "-z", "-C"),
    refuses_spare_words=False,
    job_name=re.compile(r"[!-+\-.0-~]{1,236}"),
    job_name_rule="printable ASCII characters other than space, comma and /",
    project_flags=("-A",),  # its -P names a user to submit for
    adds_up_variables=True,
    notation="nodes",
    gpus_per_node="gpus",
    trusts_placement=True,
    arrays=ArrayRules(
        flag="-t",
        form="{}",
        task_number="${PBS_ARRAYID:?}",
        index_variable="PBS_ARRAYID",
        takes_lists=True,
        needs_environment=False,
    ),
    dependencies=DependencyRules(flag="-W", array_suffix="array", takes_tasks=True, takes_both_kinds=True),
    logs=LogRules(before_task_number="-", endings_in_folder=None, expands_variables=True, numbers_each_task=True),
    endings=states.Endings(
        stops={
            **states.NOT_LAUNCHED,
            -4: states.NODE_RESTARTED,
            -8: states.never_started("its command could not be run"),
            -9: states.never_started("its log files could not be created", Cause.LOG_NOT_WRITABLE),
            -10: states.MEMORY,
            -11: states.WALLTIME,
            -12: states.CPU_TIME,
        },
        aborted_status=271,
    ),
)


class TorqueQueries(Qstat):
    full_format = ("-f", "-x")
    _has_polled = False

    def records(self, user: str | None, *options: str) -> list[str]:
        """With -f, qstat fetches every job of the server and itself applies -u. On a busy one, qselect spares that."""
        if user and self._has_polled:
            self.site.learn_setup()
            most_ids = self.site.total_jobs // _RECORDS_PER_CONNECTION
            ids = self.selected(user) if most_ids else None
            if ids is not None and len(ids) <= most_ids:
                return self.records_of(ids)
        records = super().records(user, *options)
        self._has_polled = True
        return records

    def split(self, text: str) -> list[str]:
        return xml_records(text)

    def fields(self, record: str) -> Fields:
        return xml_fields(record)

    def ask_about(self, ids: Sequence[str]) -> Reply:
        return self.run("qstat", "-t", *self.full_format, *ids)


class TorqueOrderSender(QstatOrderSender):
    holds_through_array = False


class Torque(QstatFamily):
    title = TORQUE.title
    flavour = TORQUE
    capabilities = COMMON_CAPABILITIES | {Capability.USAGE}
    version_pattern = re.compile(r"^[Vv]ersion: ([0-9]\S*)", re.MULTILINE)

    def __init__(self, transport: Transport, settings: Settings) -> None:
        super().__init__(transport, settings)
        self.queries = TorqueQueries(transport, self.flavour, self.notebook)

    def limitations(self) -> list[str]:
        kept = "Torque keeps an ended job only for the server's keep_completed seconds, so there is no older history."
        return [kept, *super().limitations()]

    def listing(self, user: str | None, after: Cursor | None = None) -> Listing:
        return replace(super().listing(user), has_endings=True)

    def history(self, user: str | None, since: datetime, until: datetime | None = None) -> Listing:
        return ended_within(self.listing(user), since, until)

    def order_sender(self, order: Order) -> OrderSender:
        return TorqueOrderSender(order, self.queries)

    def nodes(self) -> NodeListing:
        found = records.text_records(self.queries.pbsnodes("-a"))
        return hosts.hosts_of(found, hosts.torque_node, self.queries.site.id_suffix())
