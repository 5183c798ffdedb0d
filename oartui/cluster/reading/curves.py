"""A job's metrics over its whole logs. A large log is sampled, and one that grows is read on from where it was left."""

from bisect import bisect_right
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise

from oartui.diagnosis.metrics.counters import is_counter
from oartui.diagnosis.metrics.series import Collector, Point, rank_of_name
from oartui.logs.ends import lines_of
from oartui.logs.finder import LogFinder
from oartui.model.errors import OartuiError, RefusedError
from oartui.model.job import Job
from oartui.settings.patterns import Pattern
from oartui.transport.base import Transport

READ_WHOLE_UP_TO = 1 << 20
SAMPLES = 64
SAMPLE_BYTES = 16 << 10
MOST_POINTS = 1000
BY_PLACE = "% of the log"


@dataclass(frozen=True, slots=True)
class Curve:
    points: Sequence[Point]
    against: str
    """The name of the first of each point's two numbers."""


@dataclass(frozen=True, slots=True)
class Curves:
    by_name: Mapping[str, Curve] = field(default_factory=dict)
    is_sampled: bool = False
    problem: str | None = None


class _Log:
    def __init__(self, own: Mapping[str, Pattern], identity: int) -> None:
        self.collector = Collector(own)
        self.identity = identity
        self.position = 0
        self.is_sampled = False

    def read_on(self, transport: Transport, path: str, size: int, is_final: bool) -> None:
        length = size - self.position
        if length <= READ_WHOLE_UP_TO:
            self._take(transport.read(path, self.position, length), self.position, MOST_POINTS, is_final)
            return
        self.is_sampled = True
        first = self.position
        for number in range(SAMPLES):
            start = first + (length - SAMPLE_BYTES) * number // (SAMPLES - 1)
            data = transport.read(path, start, SAMPLE_BYTES)
            self._take(data, start, most=4, is_final=is_final and number == SAMPLES - 1)

    def _take(self, data: bytes, start: int, most: int, is_final: bool) -> None:
        """A line that is still being written waits for the next look."""
        whole = len(data) if is_final else max(data.rfind(b"\n"), data.rfind(b"\r")) + 1
        lines = lines_of(data[:whole], starts_a_line=start == self.position)
        self.collector.add(lines, start, start + whole, most)
        self.position = start + (whole or (len(data) if len(data) >= SAMPLE_BYTES else 0))
        for points in self.collector.series.values():
            if len(points) > 2 * MOST_POINTS:
                points[:] = _spread(points)


def _spread(points: list[Point]) -> list[Point]:
    """Fewer, evenly over the log, with the first and the last."""
    first = points[0][0]
    length = points[-1][0] - first or 1
    latest = {int((point[0] - first) / length * MOST_POINTS): point for point in points[1:]}
    return [points[0], *latest.values()]


class CurveReader:
    """For one job, and one thread at a time."""

    def __init__(self, transport: Transport, finder: LogFinder, own: Mapping[str, Pattern]) -> None:
        self._transport = transport
        self._finder = finder
        self._own = own
        self._logs: dict[str, _Log] = {}
        self._latest = Curves()
        self._sizes: list[object] = []

    def read(self, job: Job) -> Curves:
        """The same object as before if there is nothing new."""
        try:
            found = dict.fromkeys(self._finder.find_both(job))
            paths = [log.own_path for log in found if log.own_path]
            self._logs = {path: log for path, log in self._logs.items() if path in paths}
            sizes: list[object] = [self._read(path, job.finished) for path in paths]
        except OartuiError as error:
            return replace(self._latest, problem=str(error))
        problem = " ".join(f"Job {job.id}: {log.problem}" for log in found if log.problem) or None
        if sizes != self._sizes or problem != self._latest.problem:
            self._sizes = sizes
            self._latest = replace(self._curves(), problem=problem)
        return self._latest

    def _read(self, path: str, is_final: bool) -> tuple[int, int] | None:
        try:
            info = self._transport.stat(path)
            log = self._logs.get(path)
            if log is None or log.identity != info.identity or log.position > info.size:
                log = _Log(self._own, info.identity)
                self._logs[path] = log
            if info.kind == "file" and info.size > log.position:
                log.read_on(self._transport, path, info.size, is_final)
        except FileNotFoundError:
            return None
        except OSError as error:
            raise RefusedError(f"Cannot read {path}: {error.strerror}.") from None
        return log.identity, log.position

    def _curves(self) -> Curves:
        found: dict[str, Curve] = {}
        for log in self._logs.values():
            metrics = log.collector.metrics()
            counters = {name: marks for name, points in metrics.items() if (marks := _marks(name, points))}
            counter = max(counters, key=lambda name: len(counters[name]), default=None)
            for name, points in metrics.items():
                if name not in counters and (name not in found or len(points) > len(found[name].points)):
                    found[name] = _against(points, counter, counters) if counter else _by_place(points, log.position)
        names = sorted(found, key=lambda name: -1 if name in self._own else rank_of_name(name))
        return Curves({name: found[name] for name in names}, any(log.is_sampled for log in self._logs.values()))


def _marks(name: str, points: Sequence[Point]) -> list[Point]:
    """Where a counter that only rises takes each of its values; nothing for another metric."""
    if not is_counter(name) or not all(a[1] <= b[1] for a, b in pairwise(points)):
        return []
    marks = [points[0], *(later for point, later in pairwise(points) if later[1] > point[1])]
    return marks if len(marks) > 1 else []


def _against(points: Sequence[Point], counter: str, counters: Mapping[str, list[Point]]) -> Curve:
    marks = counters[counter]
    places = [place for place, _ in marks]
    return Curve([(_count_at(place, places, marks), value) for place, value in points], counter)


def _count_at(place: float, places: Sequence[float], marks: Sequence[Point]) -> float:
    """Between two marks the count is taken to rise evenly; after the last, by less than one step."""
    following = max(bisect_right(places, place), 1)
    before, after = marks[min(following, len(marks) - 1) - 1], marks[min(following, len(marks) - 1)]
    share = (place - before[0]) / (after[0] - before[0] or 1)
    return before[1] + min(max(share, 0), 2) * (after[1] - before[1])


def _by_place(points: Sequence[Point], size: float) -> Curve:
    return Curve([(100 * place / max(size, 1), value) for place, value in points], BY_PLACE)


def by_share(points: Sequence[Point]) -> Sequence[Point]:
    """For a curve beside others that count something else."""
    return _by_place(points, points[-1][0]).points
