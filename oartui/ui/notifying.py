"""Passing a notice on: a toast, the bell, and the user's own command."""

from typing import TYPE_CHECKING

from oartui.model.text import many_lines
from oartui.monitor.notices import FAIL, Notice
from oartui.transport.local import LocalTransport

if TYPE_CHECKING:
    from oartui.ui.app import MonitorApp


class Notifier:
    def __init__(self, host: "MonitorApp") -> None:
        self._host = host
        self._chosen = host.settings.notify
        # The user's command runs where the user sits, wherever the cluster is.
        self._here = LocalTransport(host.settings.timeout)

    def pass_on(self, notice: Notice) -> None:
        host, chosen = self._host, self._chosen
        if notice.event not in chosen.on:
            return
        if chosen.toast:
            text, is_bad = many_lines(notice.text), notice.event == FAIL
            host.notify(text, severity="error" if is_bad else "information", timeout=10 if is_bad else 4, markup=False)
        if chosen.bell:
            host.bell()
        if command := chosen.command:
            host.ask(lambda: self._run(command, notice), self._report)

    def _run(self, command: str, notice: Notice) -> str | None:
        reply = self._here.run(["sh", "-c", command], env=notice.variables(), changes=True)
        return f"notify.command: {reply.failure()}" if reply.status else None

    def _report(self, problem: str | None) -> None:
        if problem:
            self._host.tell(problem, "warning")
