"""What is learned about the cluster, and remembered while the process lasts."""

import re
import zlib
from collections.abc import Mapping
from contextlib import suppress
from datetime import timedelta
from functools import cached_property

from oartui.model.errors import SchedulerError
from oartui.schedulers.common.remembered import Remembered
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
        self._has_sought_version = False
        self._version: str | None = None
        self._host_names: dict[str, str] = {}
        self._partitions: dict[str, timedelta | None] | None = None
        self._configuration = Remembered(self._ask_for_configuration)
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
            self._name = self._configured_name()
            self._has_sought_name = self._name is not None
        return self._name

    def cluster_id(self) -> str:
        """Many clusters keep a stock name, so the controller's host and the folder of its state count too."""
        configuration = self._configuration.get()
        controller = [configuration.get(name, "") for name in ("SlurmctldHost[0]", "StateSaveLocation")]
        return f"{configuration['ClusterName']}-{zlib.crc32(' '.join(controller).encode()):08x}"

    def is_this_cluster(self, name: str) -> bool:
        return name.lower() == (self.name() or self._configured_name() or "").lower()

    def _configured_name(self) -> str | None:
        return given(self.configured("ClusterName"))

    def configured(self, name: str) -> str:
        """A value of slurm.conf; empty if it cannot be learned."""
        return self._configuration.get_or({}).get(name, "")

    def _ask_for_configuration(self) -> dict[str, str]:
        reply = self._transport.run(["scontrol", "show", "config"], env=QUERY_ENV)
        configuration = dict(re.findall(r"(?m)^(\S+) += (.*?) *$", reply.stdout))
        if "ClusterName" not in configuration:
            raise reply.failure()
        return configuration

    def appends_to_logs(self, open_mode: str | None) -> bool:
        """Whether a job with that --open-mode adds to a log that exists. Slurm reads only the value's first letter."""
        if open_mode:
            return open_mode.lower().startswith("a")
        return self.configured("JobFileAppend").lower() in ("1", "yes")

    def memory_may_count_cache(self) -> bool:
        is_of_groups = "linux" not in self.configured("JobAcctGatherType")
        return is_of_groups and "no_file_cache" not in self.configured("JobAcctGatherParams").lower()

    def memory_is_seen_after(self) -> timedelta:
        """Slurm looks at a job's memory only now and then, so the peak of a shorter run says nothing."""
        pause = re.search(r"(?:^|task=)([0-9]{1,9})", self.configured("JobAcctGatherFrequency"))
        return timedelta(seconds=int(pause[1]) + 2 if pause else 32)

    def allowed_qos(self) -> set[str]:
        """Empty if it cannot be learned."""
        if not self.has_accounting() or not self._transport.has_command("sacctmgr"):
            return set()
        text = self._said("sacctmgr", "-nP", "show", "assoc", f"user={self._transport.user}", "format=QOS")
        return set(re.findall(r"[^,\s]+", text))

    @cached_property
    def cluster_variables(self) -> dict[str, str]:
        """Those of the user's environment that send a submission to a cluster."""
        values = self._said(
            "sh", "-c", 'echo "SLURM_CLUSTERS=$SLURM_CLUSTERS SBATCH_CLUSTERS=$SBATCH_CLUSTERS"', env={}
        )
        return dict(re.findall(r"(S[A-Z]+_CLUSTERS)=(\S+)", values))

    def version(self) -> str | None:
        if not self._has_sought_version:
            reply = self._transport.run(["squeue", "--version"], env=QUERY_ENV)
            match = re.search(r"^slurm\S* ([0-9]\S*)", reply.stdout, re.MULTILINE)
            self._version = match[1] if match else None
            self._has_sought_version = True
        return self._version

    def is_older_than(self, release: tuple[int, int]) -> bool:
        """Not if its version is unknown."""
        numbers = tuple(map(int, re.findall("[0-9]{1,9}", self.version() or "")[:2]))
        return bool(numbers) and numbers < release

    @cached_property
    def default_walltimes(self) -> dict[str, timedelta | None]:
        """By partition, where it has a default of its own."""
        rows = (line.split() for line in self._said("sinfo", "-a", "-h", "-o", "%R %L").splitlines())
        return {row[0]: duration(row[1]) for row in rows if len(row) == 2}

    @cached_property
    def associations(self) -> list[list[str]]:
        """For each of the user's: the default account, its own account, and its default QOS."""
        if not self.has_accounting() or not self._transport.has_command("sacctmgr"):
            return []
        fields = "format=DefaultAccount,Account,DefaultQOS"
        text = self._said("sacctmgr", "-nP", "show", "user", f"name={self._transport.user}", "withassoc", fields)
        return [row for row in (line.split("|") for line in text.splitlines()) if len(row) == 3]

    def _said(self, *argv: str, env: Mapping[str, str | None] = QUERY_ENV) -> str:
        """For what one can do without."""
        with suppress(SchedulerError):
            return self._transport.run(argv, env=env).stdout
        return ""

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
