"""What is learned about the cluster, and remembered while the process lasts."""

import re
from contextlib import suppress
from datetime import timedelta

from oartui.model.errors import SchedulerError
from oartui.schedulers.common.values import whole_number
from oartui.schedulers.slurm.records import QUERY_ENV, Record
from oartui.schedulers.slurm.values import duration, given
from oartui.transport.base import Transport

_FIRST_FEDERATED_NUMBER = 1 << 26


class Site:
    def __init__(self, transport: Transport) -> None:
        self._transport = transport
        self._name: str | None = None
        self._has_sought_name = False
        self._host_names: dict[str, str] = {}
        self._partitions: dict[str, timedelta | None] | None = None
        self.accounting_is_off = False

    def learn_name(self, record: Record) -> None:
        """A federation's jobs name whichever member has them. Their numbers are unique, so they need no name."""
        if self._name is None:
            if (whole_number(record.raw_id) or 0) < _FIRST_FEDERATED_NUMBER:
                self._name = given(record.cluster)
            self._has_sought_name = True

    def name(self) -> str | None:
        """Slurm is asked only if no job has been seen."""
        if not self._has_sought_name:
            with suppress(SchedulerError):
                config = self._transport.run(["scontrol", "show", "config"], env=QUERY_ENV).stdout
                if match := re.search(r"^ClusterName += (\S+)$", config, re.MULTILINE):
                    self._name = given(match[1])
            self._has_sought_name = True
        return self._name

    def version(self) -> str | None:
        reply = self._transport.run(["squeue", "--version"], env=QUERY_ENV)
        match = re.search(r"^slurm\S* ([0-9]\S*)", reply.stdout, re.MULTILINE)
        return match[1] if match else None

    def has_accounting(self) -> bool:
        return not self.accounting_is_off and self._transport.has_command("sacct")

    def partitions(self) -> dict[str, timedelta | None]:
        """The time limit of each. The default one's name ends in `*`."""
        if self._partitions is None:
            reply = self._transport.run(["sinfo", "-h", "-o", "%P %l"], env=QUERY_ENV)
            if reply.status:
                raise reply.failure()
            rows = (line.split() for line in reply.stdout.splitlines())
            self._partitions = {row[0]: duration(row[1]) for row in rows if len(row) == 2}
        return self._partitions

    def host_name(self, node: str) -> str | None:
        """What %N stands for: the machine's own name, which need not be the node's."""
        names = self._host_names
        if node not in names:
            names = {**names, node: ""}
            with suppress(SchedulerError):
                reply = self._transport.run(["sinfo", "-a", "-N", "-h", "-o", "%N %n"], env=QUERY_ENV)
                names.update(line.partition(" ")[::2] for line in reply.stdout.splitlines())
            self._host_names = names
        return names[node].strip().partition(".")[0] or None
