"""Jobs as processes on this machine. docs/shell.md describes the behaviour and the stored format."""

from oartui.schedulers.shell.scheduler import Shell

__all__ = ["Shell"]
