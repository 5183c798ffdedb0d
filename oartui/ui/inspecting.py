"""The menus and text screens that open from the table."""

from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING

from oartui.cluster.cluster import Cluster
from oartui.diagnosis.sweep import Group
from oartui.model.errors import OartuiError
from oartui.model.job import Job, id_order
from oartui.model.text import many_lines
from oartui.query.rows import Sort
from oartui.ui.screens.dialogs import Choice, Chooser
from oartui.ui.screens.text import TextScreen
from oartui.ui.session import Session
from oartui.ui.spans import paragraph
from oartui.ui.texts import command_lines, field_lines, script_lines

if TYPE_CHECKING:
    from oartui.ui.app import MonitorApp

_SORTS = (
    ("s", "state", "State: running, waiting, then ended"),
    ("i", "id", "Id"),
    ("n", "name", "Name"),
    ("t", "time", "Time used"),
    ("l", "left", "Walltime left"),
    ("c", "cores", "Cores"),
    ("p", "gpus", "GPUs"),
    ("e", "queue", "Queue"),
    ("u", "user", "User"),
    ("b", "submitted", "Submit time"),
    ("a", "start", "Start, or expected start"),
)


async def choose_sort(host: "MonitorApp", current: Sort, sort_by: Callable[[str], None]) -> None:
    note = "↓ again to reverse" if current.descending else "↑ again to reverse"
    choices = [Choice(label, partial(sort_by, name), key, note * (name == current.key)) for key, name, label in _SORTS]
    await host.push_screen(Chooser("Sort by", choices, [name for _, name, _ in _SORTS].index(current.key)))


async def choose_copy(host: "MonitorApp", job: Job, marked: Sequence[str]) -> None:
    def copy(text: str) -> None:
        host.copy_to_clipboard(many_lines(text))
        # Many terminals drop the request without a word, so the text is there to be selected too.
        host.tell(f"Sent to the clipboard, if the terminal allows it:\n{text[:2000]}", seconds=10)

    offers = (
        ("y", "Marked ids", " ".join(sorted(marked, key=id_order))) if marked else ("y", "Id", job.id),
        ("o", "Stdout", job.stdout),
        ("e", "Stderr", job.stderr),
        ("f", "Folder", job.workdir),
        ("c", "Command", job.command),
        ("h", "Hosts", " ".join(job.hosts)),
    )
    choices = [Choice(label, partial(copy, text), key, text[:200]) for key, label, text in offers if text]
    await host.push_screen(Chooser("Copy", choices))


async def choose_failure(
    host: "MonitorApp", groups: Sequence[Group], open_log: Callable[[Job], Awaitable[None]]
) -> None:
    if len(groups) == 1:
        await open_log(groups[0].example)
        return
    choices = [
        Choice(
            f"job {group.example.id}, one of {group.count}: {group.cause}",
            partial(open_log, group.example),
            str(n)[: n < 10],
        )
        for n, group in enumerate(groups, 1)
    ]
    await host.push_screen(Chooser("Open the log of an example", choices))


def _failing(screen: TextScreen, title: str) -> Callable[[OartuiError], None]:
    return lambda error: screen.show(title, lambda width: paragraph(str(error), width, "bad"))


async def show_fields(host: "MonitorApp", cluster: Cluster, job: Job) -> None:
    title = f"Job {job.id}, as {cluster.backend.title} has it"
    screen = TextScreen(title)
    await host.push_screen(screen)
    host.ask(
        lambda: cluster.job(job.id),
        lambda found: screen.show(title, partial(field_lines, found.raw or {})),
        _failing(screen, title),
    )


async def show_script(host: "MonitorApp", cluster: Cluster, job: Job) -> None:
    title = f"Script of job {job.id}"
    screen = TextScreen(title)

    def look() -> tuple[str, str]:
        full = job if job.detailed else cluster.job(job.id)
        if (found := cluster.script(full)) is None:
            return full.command or "", "This job runs no script, but this:" if full.command else "It has no command."
        path, text = found
        return text, "As it was submitted." if path is None else f"{path}, as it is now."

    await host.push_screen(screen)
    host.ask(look, lambda found: screen.show(title, partial(script_lines, *found)), _failing(screen, title))


async def show_commands(host: "MonitorApp", session: Session) -> None:
    snapshot = session.monitor.snapshot
    lines = partial(
        command_lines, session.cluster.transport.journal.entries(), snapshot.warnings + snapshot.limitations
    )
    await host.push_screen(TextScreen("Commands: every change, and the latest queries", lines, from_end=True))
