"""The spool, and the process that runs its jobs. That starts with `python -S`: import only the standard library."""

# A monitor of the first release that stays open through an upgrade starts the runner by this name.
from oartui.schedulers.shell.runner.loop import main

__all__ = ["main"]
