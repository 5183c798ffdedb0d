"""The lines that the sampler prints, and what two of them say of one host."""

from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

from oartui.model.usage import Gpu, HostUsage, Process
from oartui.usage import gpus

_MARK = "oartui-sample\t"
_NO_LIMIT = 1 << 60


class Member(NamedTuple):
    ticks: int
    memory: int
    name: str


@dataclass(frozen=True, slots=True, kw_only=True)
class HostCounters:
    host: str
    identity: tuple[str, int]
    """A key that is equal for hosts that are one machine under several names, and so see the same processes."""
    at: float
    hertz: int
    ticks: int
    count: int
    is_certain: bool
    """Whether the job has a control group on this host, so that none of its processes can be missed."""
    resident: int
    members: dict[int, Member]
    visible: frozenset[str]
    others: dict[str, str]

    def number(self, name: str) -> int | None:
        text = self.others.get(name, "")
        return int(text) if text.isascii() and text.isdigit() and len(text) < 20 and int(text) < _NO_LIMIT else None


def parse_reading(line: str) -> HostCounters | None:
    """Parse one line from the sampler. Any other line, such as an error message, gives None."""
    if _MARK not in line:
        return None
    pairs = [part.partition("=")[::2] for part in line.partition(_MARK)[2].rstrip("\r").split("\t")]
    values = dict(pairs)
    with suppress(KeyError, ValueError):
        described = (text.split(" ", 3) for name, text in pairs if name == "process")
        return HostCounters(
            host=values["host"],
            identity=(values["boot"], int(values["first"])),
            at=float(values["at"]),
            hertz=max(int(values["hertz"]), 1),
            ticks=int(values["ticks"]),
            count=int(values["count"]),
            is_certain=values["certain"] == "1",
            resident=int(values["resident"]),
            members={int(pid): Member(int(ticks), int(memory), name) for pid, ticks, memory, name in described},
            visible=frozenset(item for name, text in pairs if name == "visible" for item in text.split(",")),
            others=values,
        )
    return None


class Host:
    """One host's latest readings. It remembers the costlier figures, such as the GPUs', between their updates."""

    def __init__(self, first: HostCounters, gpus_given: int | None) -> None:
        self.latest = first
        self.gpus: list[Gpu] = []
        self.answers = 1
        self._earlier: HostCounters | None = None
        self._gpus_given = gpus_given
        self._gpus_in_use: set[str] = set()
        self._own_share = 1.0
        """The job's real share of its resident memory, which counts a shared page once for each process."""

    def take(self, reading: HostCounters) -> None:
        self._earlier = self.latest
        self.latest = reading
        self.answers += 1
        told = reading.others
        if (share := reading.number("share")) and reading.resident:
            self._own_share = min(share / reading.resident, 1)
        if "users" in told:
            self._gpus_in_use = gpus.used_by(told["users"], reading.members)
        if "nvidia" in told or "amd" in told:
            devices = gpus.nvidia_devices(reading.host, told.get("nvidia", ""))
            devices += gpus.amd_devices(reading.host, told.get("amd", ""))
            self.gpus = gpus.of_the_job(devices, self._gpus_given, reading.visible, self._gpus_in_use)

    @property
    def seconds(self) -> float:
        return self.latest.at - self._earlier.at if self._earlier else 0

    def use(self) -> HostUsage:
        now = self.latest
        if not now.count and not now.is_certain:  # the job's processes may just be unrecognisable
            return HostUsage(now.host, None, None)
        memory = now.number("group")
        return HostUsage(
            host=now.host,
            cores_busy=self._cores(now.ticks - self._earlier.ticks) if self._earlier else None,
            memory=round(now.resident * self._own_share) if memory is None else memory,
            memory_limit=now.number("limit"),
        )

    def processes(self) -> list[Process]:
        before = self._earlier.members if self._earlier else {}
        found = []
        for pid, member in self.latest.members.items():
            cores = self._cores(member.ticks - before[pid].ticks) if pid in before else None
            found.append(Process(self.latest.host, pid, member.name, cores, member.memory))
        return found

    def _cores(self, ticks: int) -> float | None:
        """Turn CPU ticks into busy cores. None if the total fell, as it does when an orphaned process ends."""
        return ticks / self.latest.hertz / self.seconds if ticks >= 0 and self.seconds > 0 else None
