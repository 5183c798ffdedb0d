"""Keeping the logs that a rerun would overwrite: `train.log` of job 4402 becomes `train.4402.log`."""

import posixpath
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from more_itertools import sliced

from oartui.logs.dates import FILES_AT_ONCE, dates_of
from oartui.logs.writers import Writers, is_written_after
from oartui.model.errors import InputError
from oartui.model.job import Job
from oartui.model.log_names import kept_names, label_of, short_path
from oartui.model.spec import Plan
from oartui.model.text import one_line
from oartui.model.wording import counted, listed
from oartui.schedulers.interface import Scheduler
from oartui.transport.base import Transport

_MOST_NAMED = 2
# `mv -n` does not say whether it moved the file, so the script looks.
_RENAME = """
while [ $# -gt 0 ]; do
    mv -n -- "$1" "$2"
    if [ -e "$1" ]; then printf %s "$1"; exit 1; fi
    shift 2
done
"""


@dataclass(frozen=True, slots=True)
class _Log:
    """An existing file that the new job would write to."""

    path: str
    modified: datetime
    writer: Job | None
    """The last job that wrote to it, if that is known."""

    @property
    def is_in_use(self) -> bool:
        return self.writer is not None and not self.writer.finished

    @property
    def label(self) -> str:
        return label_of(self.writer) if self.writer else f"{self.modified:%Y%m%dT%H%M%SZ}"


def logs_to_set_aside(jobs: Sequence[Job], plan: Plan, scheduler: Scheduler) -> list[str]:
    """Sentences on what `set_logs_aside` would do. Changes nothing."""
    logs = _logs_at_risk(jobs, plan, scheduler)
    return _sentences(logs, _new_names(logs, scheduler.transport), jobs, "will be")


def set_logs_aside(jobs: Sequence[Job], plan: Plan, scheduler: Scheduler) -> list[str]:
    """Rename each log that the plan's job would overwrite, after the job that wrote it, and return sentences on that.

    `jobs` are those that the plan runs again. No file is replaced, and a second call finds nothing to do.
    Raises `InputError` if a log cannot be renamed, and `SchedulerError` if its writer cannot be looked up.
    """
    logs = _logs_at_risk(jobs, plan, scheduler)
    names = _new_names(logs, scheduler.transport)
    for batch in sliced(list(names.items()), FILES_AT_ONCE):
        paths = [path for pair in batch for path in pair]
        reply = scheduler.transport.run(["sh", "-c", _RENAME, "rename", *paths], changes=True)
        if reply.status:
            reason = one_line(reply.stderr.strip().rpartition(": ")[2]) or "its new name was taken just now"
            raise InputError(
                f"The new job would overwrite {reply.stdout or paths[0]}, which cannot be renamed: {reason}. "
                "Move that file, or give the job another log.",
                "stdout",
            )
    return _sentences(logs, names, jobs, "was")


def _logs_at_risk(jobs: Sequence[Job], plan: Plan, scheduler: Scheduler) -> list[_Log]:
    paths = dict.fromkeys(scheduler.logs_replaced_by(plan, jobs))
    dates = dates_of([path for path in paths if not path.startswith("/dev/")], scheduler.transport)
    if not dates:
        return []
    now = scheduler.now()
    writers = Writers(scheduler)
    writers.learn(jobs)
    writers.ask(None, min(now, *dates.values()), max(dates.values()))
    logs = []
    for path, modified in dates.items():
        known = writers.of(path)
        writer = next((job for job in known if not job.finished), known[-1] if known else None)
        if writer and writer.finished and is_written_after(writer, path, min(modified, now)):
            writer = None
        logs.append(_Log(path, modified, writer))
    return logs


def _new_names(logs: Sequence[_Log], transport: Transport) -> dict[str, str]:
    """By path, the first name that is free. All logs try their next name in one look at the disk."""
    choices = {log.path: kept_names(log.path, log.label) for log in logs if not log.is_in_use}
    names: dict[str, str] = {}
    unnamed = list(choices)
    while unnamed:
        names.update((path, next(choices[path])) for path in unnamed)
        taken = dates_of([names[path] for path in unnamed], transport, any_kind=True)
        unnamed = [path for path in unnamed if names[path] in taken]
    return names


def _sentences(logs: Sequence[_Log], names: dict[str, str], jobs: Sequence[Job], verb: str) -> list[str]:
    def renaming(log: _Log) -> str:
        return f"{short_path(log.path, jobs[0])} {verb} renamed {posixpath.basename(names[log.path])}"

    renamed = [log for log in logs if not log.is_in_use]
    if len(renamed) > _MOST_NAMED:
        others = counted(len(renamed) - 1, "more log")
        sentences = [f"{renaming(renamed[0])}, and {others} likewise, so that the new job does not overwrite them."]
    else:
        sentences = [f"{renaming(log)}, so that the new job does not overwrite it." for log in renamed]
    if in_use := [log for log in logs if log.is_in_use]:
        paths = listed(short_path(log.path, jobs[0]) for log in in_use)
        writers = listed(dict.fromkeys(log.writer.id for log in in_use if log.writer))
        sentences.append(f"The new job will write over {paths}, which stays in place as job {writers} still uses it.")
    return sentences
