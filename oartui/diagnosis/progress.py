"""How far a running job has come, and how long it still needs. No forecast is better than a wrong one."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from itertools import pairwise

from oartui.model.job import LogEnd

_CLOCK = r"((?:[0-9]{1,4}:)?[0-9]{1,2}:[0-9]{2})"
_TQDM = re.compile(rf"([0-9]{{1,3}})%\|[^|]*\| *(?:([0-9]{{1,12}})/([0-9]{{1,12}}) )?[^\[]*\[{_CLOCK}<(?:{_CLOCK}|\?)")
_COUNT = re.compile(r"(?<![\w/.:-])([0-9]{1,12})(?: ?/ ?| of )([0-9]{1,12})(?![\w/]|\.[0-9])")
_PERCENT = re.compile(r"(?<![\w.])([0-9]{1,3}(?:\.[0-9]{1,6})?) ?%")
_EPOCH = re.compile(
    r"\b(?:epoch|round|fold|trial|stage|pass)\b[ :#\[]*([0-9]{1,9})(?:(?: ?/ ?| of )([0-9]{1,9}))?", re.I
)
_PROGRESS_WORD = re.compile(r"progress|complete|done|finished|processed|[#=█]{2}|% ?[|\[]|^\W*[0-9.]+ ?%\W*$", re.I)
_A_SCORE = re.compile(r"(acc\w*|correct|score|loss|error|top.?[0-9]|util\w*|mem\w*|cpu|gpu|usage)\W*$", re.I)
_LINES_READ = 200
_LEAST_WATCHED_SECONDS = 30


@dataclass(frozen=True, slots=True)
class Sample:
    share: float
    total: int | None = None
    took: int | None = None
    needs: int | None = None
    """Seconds by the bar's own clock, as is `took`."""
    epoch: tuple[int, int | None] | None = None
    counts_epochs: bool = False


@dataclass(frozen=True, slots=True)
class Progress:
    share: float
    needs: timedelta | None = None
    """From the time of the last output."""
    is_one_step: bool = False
    """It measures a part of the job, such as an epoch, so the whole needs at least that."""
    restarts: bool = False
    first_seen: tuple[float, float] | None = None
    """The time and share at which watching began."""
    total: int | None = None


def _seconds(clock: str) -> int:
    return sum(int(field) * 60**place for place, field in enumerate(reversed(clock.split(":"))))


def read_sample(line: str) -> Sample | None:
    named = _EPOCH.search(line)
    epoch = (int(named[1]), int(named[2]) if named[2] else None) if named else None
    if bar := _TQDM.search(line):
        share = int(bar[2]) / int(bar[3]) if bar[3] and int(bar[3]) else int(bar[1]) / 100
        total = int(bar[3]) if bar[3] else None
        return Sample(min(share, 1), total, _seconds(bar[4]), _seconds(bar[5]) if bar[5] else None, epoch)
    rest = line[: named.start()] + " " + line[named.end() :] if named else line
    for count in _COUNT.finditer(rest):
        if int(count[1]) <= int(count[2]) > 1 and not _A_SCORE.search(rest[: count.start()][-20:]):
            return Sample(int(count[1]) / int(count[2]), int(count[2]), epoch=epoch)
    for percent in _PERCENT.finditer(rest) if _PROGRESS_WORD.search(rest) else ():
        if float(percent[1]) <= 100 and not _A_SCORE.search(rest[: percent.start()][-20:]):
            return Sample(float(percent[1]) / 100, epoch=epoch)
    if epoch and epoch[1] and epoch[0] <= epoch[1]:
        return Sample(epoch[0] / epoch[1], epoch[1], counts_epochs=True)
    return None


def read_progress(logs: Sequence[LogEnd], started: float | None, earlier: Progress | None = None) -> Progress | None:
    """From the log that moved last. `earlier` is this function's last answer for the job."""
    for log in sorted(logs, key=lambda log: -log.modified):
        samples = list(filter(None, map(read_sample, log.lines[-_LINES_READ:])))
        if samples:
            is_whole = log.is_whole and len(log.lines) <= _LINES_READ
            return _judge(samples, is_whole, log.modified, max(log.modified - (started or log.modified), 0), earlier)
    return None


def _judge(samples: list[Sample], is_whole: bool, now: float, ran: float, earlier: Progress | None) -> Progress:
    last = samples[-1]
    if last.took is not None:  # of nested bars, the outer one is the oldest
        last = max(
            {sample.total: sample for sample in samples[-6:]}.values(),
            key=lambda sample: -1 if sample.share >= 1 else sample.took or 0,
        )
    if over_epochs := _over_epochs(samples, last, ran):
        return over_epochs
    alike = [sample.share for sample in samples if sample.total == last.total]
    earlier = earlier if earlier and earlier.total == last.total else None
    restarts = any(b < a for a, b in pairwise(alike)) or bool(
        earlier and (earlier.restarts or last.share < earlier.share)
    )
    first_seen = earlier.first_seen if earlier and earlier.first_seen else (now, last.share)
    progress = Progress(last.share, None, True, restarts, first_seen, last.total)
    is_part = restarts or last.epoch is not None or any(sample.counts_epochs for sample in samples)
    if last.took is not None:
        needs = None if last.needs is None or last.share >= 1 else timedelta(seconds=last.needs)
        return replace(progress, needs=needs, is_one_step=is_part or last.took < 0.6 * ran)
    if is_part or not 0.02 <= last.share < 1 or ran < 5:
        return progress
    if not (is_whole and len(set(alike)) >= 3):
        # Only a pace which, kept since the start, leads to this share shows that the count spans the job.
        watched = now - first_seen[0]
        gained = last.share - first_seen[1]
        if watched < _LEAST_WATCHED_SECONDS or gained <= 0 or not 0.6 <= last.share * watched / gained / ran <= 1.4:
            return progress
    return replace(progress, needs=timedelta(seconds=ran * (1 - last.share) / last.share), is_one_step=False)


def _over_epochs(samples: list[Sample], last: Sample, ran: float) -> Progress | None:
    """With "epoch 7/10" in sight, the job's own length is known. The count may be one off either way."""
    epochs = [
        (round(sample.share * sample.total), sample.total) if sample.counts_epochs and sample.total else sample.epoch
        for sample in samples
    ]
    counted = [(epoch[0], epoch[1]) for epoch in epochs if epoch and epoch[1] and epoch[0] <= epoch[1]]
    if not counted or any(b[0] < a[0] or b[1] != a[1] for a, b in pairwise(counted)):
        return None
    number, total = counted[-1]
    is_zero_based = counted[0][0] == 0
    done = number if last.counts_epochs else number - (not is_zero_based) + last.share
    share = min(max(done / total, 0), 1)
    is_telling = done >= 3 and share < 1 and ran >= 5
    return Progress(share, timedelta(seconds=ran * (1 - share) / share) if is_telling else None, total=-total)
