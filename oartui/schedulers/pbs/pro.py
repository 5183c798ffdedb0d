"""PBS Pro and OpenPBS."""

import re
from collections.abc import Sequence
from datetime import datetime

from oartui.model.action import Order
from oartui.model.capability import Capability
from oartui.model.job import State
from oartui.model.node import Booking
from oartui.schedulers.common.actions import Change
from oartui.schedulers.interface import Listing, NodeListing
from oartui.schedulers.pbs import states
from oartui.schedulers.pbs.actions import QstatChange
from oartui.schedulers.pbs.flavour import ArrayRules, DependencyRules, Flavour, LogRules
from oartui.schedulers.pbs.nodes import bookings, hosts, records
from oartui.schedulers.pbs.queries import Qstat, ended_within
from oartui.schedulers.pbs.records import NO_HISTORY, Fields, check_answered, output_of, text_fields, text_records
from oartui.schedulers.pbs.scheduler import COMMON_CAPABILITIES, QstatFamily
from oartui.schedulers.pbs.values import array_of
from oartui.settings.values import Settings
from oartui.transport.base import Reply, Transport

_CORES = states.Outcome(State.FAILED, "used more cores than it asked for")

PBS_PRO = Flavour(
    title="PBS Pro",
    array_of=array_of,
    submit="qsub",
    prefixes=("#PBS",),
    switches="fGhIVXz",
    valued="aAcCejJklmMNopPqrRSuvW",
    not_for_batch=("-I", "-z", "-C"),
    refuses_spare_words=True,
    job_name=re.compile(r"[A-Za-z0-9_+.-]{1,236}"),
    job_name_rule="letters, digits and - _ + .",
    notation="select",
    gpus_per_node="ngpus",
    trusts_placement=False,
    arrays=ArrayRules(
        flag="-J",
        form="{}",
        task_number="${PBS_ARRAY_INDEX:?}",
        takes_lists=False,
        needs_environment=False,
    ),
    dependencies=DependencyRules(flag="-W", array_suffix="", takes_tasks=False, takes_both_kinds=True),
    logs=LogRules(
        before_task_number=".",
        endings_in_folder={"o": ".OU", "e": ".ER"},
        expands_variables=False,
        numbers_each_task=False,
    ),
    endings=states.Endings(
        stops={
            **states.NOT_LAUNCHED,
            -10: states.never_started("the node does not know its user"),
            -17: states.never_started("one of the site's hooks rejected it"),
            -24: _CORES,
            -25: _CORES,
            -26: states.MEMORY,
            -27: states.MEMORY,
            -28: states.CPU_TIME,
            -29: states.WALLTIME,
        },
        deleted_substate="91",
    ),
)


class ProQueries(Qstat):
    """Jobs are read as text, never JSON: that can be made invalid by anyone's job, and cannot select by user."""

    full_format = ("-f",)
    user_format = ("-w",)
    keeps_history = True
    _prints_json = True

    def split(self, text: str) -> list[str]:
        return text_records(text)

    def fields(self, record: str) -> Fields:
        return text_fields(record)

    def run(self, *argv: str) -> Reply:
        reply = super().run(*argv)
        if NO_HISTORY in reply.stderr:
            self.keeps_history = False
        return reply

    def ask_about(self, ids: Sequence[str]) -> Reply:
        if self.keeps_history:
            reply = self.run("qstat", "-x", "-t", "-f", *ids)
            if NO_HISTORY not in reply.stderr:
                return reply
        return self.run("qstat", "-t", "-f", *ids)

    def nodes(self) -> tuple[list[Fields], str]:
        """Their records, and the server."""
        if self._prints_json:
            reply = self.run("pbsnodes", "-a", "-v", "-F", "json")
            check_answered(reply)
            self._prints_json = "usage" not in reply.stderr.lower()
            if reply.status == 0 and (found := records.json_records(reply.stdout)):
                return found
        return records.text_records(self.pbsnodes("-a", "-v")), self.site.id_suffix()

    def bookings(self) -> list[Booking]:
        job_records = self.records(None)
        jobs = self.listed(job_records, None).jobs
        found = list(bookings.job_bookings(jobs, bookings.planned_hosts(job_records)))
        if self.transport.has_command("pbs_rstat"):
            found += bookings.reservations(output_of(self.run("pbs_rstat", "-f")))
        return found


class ProChange(QstatChange):
    holds_single_tasks = False


class PbsPro(QstatFamily):
    title = PBS_PRO.title
    flavour = PBS_PRO
    capabilities = COMMON_CAPABILITIES | {Capability.USAGE, Capability.EXPECTED_START, Capability.PLAN}
    hosts_command = """awk -v n="${NCPUS:-1}" '{for (i = 0; i < n; i++) print}' "$PBS_NODEFILE\""""
    version_pattern = re.compile(r"^pbs_version = (\S+)", re.MULTILINE)
    queries: ProQueries

    def __init__(self, transport: Transport, settings: Settings) -> None:
        super().__init__(transport, settings)
        self.queries = ProQueries(transport, self.flavour, self.notebook)

    def limitations(self) -> list[str]:
        if self.queries.keeps_history:
            return []
        return ["This server keeps no ended jobs (job_history_enable is off), so how a job ended is not known."]

    def history(self, user: str | None, since: datetime, until: datetime | None = None) -> Listing:
        listing = self.queries.listing(user, "-x") if self.queries.keeps_history else Listing()
        return ended_within(listing, since, until)

    def change(self, order: Order) -> Change:
        return ProChange(order, self.queries)

    def nodes(self) -> NodeListing:
        found, server = self.queries.nodes()
        return hosts.hosts_of(found, hosts.pro_node, server)

    def bookings(self, until: datetime) -> list[Booking]:
        return [booking for booking in self.queries.bookings() if booking.is_running or booking.start < until]
