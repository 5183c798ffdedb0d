"""Running the commands that look, and handing their replies to what reads them."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import datetime

from more_itertools import sliced

from oartui.model.errors import ParseError
from oartui.model.job import Job, State, Usage
from oartui.model.node import Booking
from oartui.model.text import excerpt
from oartui.schedulers import interface
from oartui.schedulers.interface import Listing, NodeListing
from oartui.schedulers.slurm.nodes.bookings import BOOKING_FIELDS, RESERVATIONS_COMMAND, job_bookings, reservations
from oartui.schedulers.slurm.nodes.hosts import NODE_FIELDS, parse_nodes
from oartui.schedulers.slurm.records import ID, QUERY_ENV, QUEUE_FIELDS, REST, Layout, Record, base_id, own_number
from oartui.schedulers.slurm.site import Site
from oartui.schedulers.slurm.usage import ended_steps_command, parse_usage, running_steps_command
from oartui.schedulers.slurm.values import task_numbers
from oartui.transport.base import Reply, Transport

_IDS_PER_CALL = 2000
_SCRIPT_HEADING = r"(?:^|\n)Batch Script for \S+\n-+\n"


class Commands:
    """A row that cannot be read is left out, and told of in the `trouble` that the caller passes."""

    def __init__(self, transport: Transport, site: Site) -> None:
        self._transport = transport
        self._site = site
        self._node_fields: Sequence[str] = NODE_FIELDS
        self.layout = Layout()

    def queue_rows(self, fields: Sequence[str], selection: Sequence[str]) -> list[str]:
        return self.layout.queue_rows(self._ask(self.layout.squeue(fields, selection)))

    def queue_record(self, row: str, trouble: Listing, fields: Sequence[str] = QUEUE_FIELDS) -> Record | None:
        return self._read(row, lambda: self.layout.queue_record(row, fields), trouble)

    def queued(
        self, selection: Sequence[str], trouble: Listing, fields: Sequence[str] = QUEUE_FIELDS
    ) -> Iterator[Record]:
        """One at a time: history keeps few of a long queue's records."""
        for row in self.queue_rows(fields, selection):
            if record := self.queue_record(row, trouble, fields):
                yield record

    def accounted(self, selection: Sequence[str], trouble: Listing) -> list[Record]:
        reply = self._ask(self.layout.sacct(selection)) if self._site.has_accounting() else None
        if reply is None or "accounting storage is disabled" in reply.stderr:
            self._site.accounting_is_off = True
            return []
        records = (self._accounting_record(row, trouble) for row in self.layout.accounting_rows(reply))
        return [record for record in records if record]

    def usage(self, job: Job) -> Usage | None:
        if job.started is None:
            return None
        number = own_number(job)
        ended = ""
        running = ""
        if self._site.has_accounting():
            ended = self._ask(ended_steps_command(number)).stdout
        if job.state is State.RUNNING and job.user == self._transport.user:
            running = self._ask(running_steps_command(number)).stdout
        return parse_usage(number, ended, running)

    def stored_script(self, job: Job) -> str | None:
        """scontrol exits 0 even when it refuses. Accounting has scripts from 21.08 on, if the site wants that."""
        number = own_number(job)
        text = self._ask(["scontrol", "write", "batch_script", number, "-"]).stdout
        if not text.startswith("#!") and job.finished and self._transport.has_command("sacct"):
            reply = self._ask(["sacct", "-j", job.id if job.array_id else number, "--batch-script"])
            scripts = re.split(_SCRIPT_HEADING, reply.stdout)[1:]
            text = scripts[0].rstrip("\n") + "\n" if scripts else ""
        return text if text.startswith("#!") else None

    def nodes(self) -> NodeListing:
        fields = self._node_fields
        reply = self._ask(self.layout.sinfo(fields))
        if fields is NODE_FIELDS and f"format specification: {fields[-1]}" in reply.stderr:
            self._node_fields = fields[:-1]
            return self.nodes()
        rows = [row.split(self.layout.between) for row in self.layout.queue_rows(reply)]
        running = (booking for booking in self._job_bookings() if booking.is_running)
        return parse_nodes(rows, len(fields), running)

    def bookings(self, until: datetime) -> list[Booking]:
        reply = self._ask(RESERVATIONS_COMMAND)
        if reply.status:
            raise reply.failure()
        found = (*self._job_bookings(), *reservations(reply.stdout))
        return [booking for booking in found if booking.is_running or booking.start < until]

    def _job_bookings(self) -> Iterator[Booking]:
        rows = self.queue_rows(BOOKING_FIELDS, [])
        return job_bookings(row.split(self.layout.between) for row in rows)

    def _ask(self, argv: Sequence[str]) -> Reply:
        return self._transport.run(argv, env=QUERY_ENV)

    def _accounting_record(self, row: str, trouble: Listing) -> Record | None:
        return self._read(row, lambda: self.layout.accounting_record(row), trouble)

    def _read(self, row: str, parse: Callable[[], Record], trouble: Listing) -> Record | None:
        try:
            record = parse()
        except ParseError as error:
            job_id = self.layout.id_of(row)
            trouble.warnings.append(f"Cannot read Slurm's record of {excerpt(job_id)}: {error}.")
            trouble.unreadable.update(_jobs_named_by(job_id))
            return None
        self._site.learn_name(record)
        return record


def of_user(user: str | None) -> list[str]:
    return [f"--user={user}"] if user else []


def of_jobs(ids: Iterable[str]) -> Iterator[list[str]]:
    """A selection for each call. It takes in the jobs' siblings too."""
    numbers = list(dict.fromkeys(map(base_id, ids)))
    return (["-j", ",".join(batch)] for batch in sliced(numbers, _IDS_PER_CALL))


def _jobs_named_by(printed_id: str) -> list[str]:
    match = ID.fullmatch(printed_id)
    if match is None:
        return []
    if not match[3]:
        return [printed_id]
    indices = (task_numbers(match[3]) or [])[: interface.MOST_TASKS_LISTED]
    return [f"{match[1]}_{index}" for index in (*indices, REST)]
