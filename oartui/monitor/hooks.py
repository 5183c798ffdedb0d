"""The user's own command, run for a notice."""

from oartui.model.errors import OartuiError
from oartui.monitor.notices import Notice
from oartui.transport.local import LocalTransport


class Hook:
    def __init__(self, command: str, timeout: float) -> None:
        self._command = command
        # It runs where the user sits, wherever the cluster is.
        self._here = LocalTransport(timeout)

    def run(self, notice: Notice) -> str | None:
        """Returns what went wrong, if anything did."""
        try:
            reply = self._here.run(["sh", "-c", self._command], env=notice.variables(), changes=True)
        except OartuiError as error:
            return f"notify.command: {error}"
        return f"notify.command: {reply.failure()}" if reply.status else None
