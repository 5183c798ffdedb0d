"""Watch, submit and control batch jobs: a terminal monitor, a command and a library."""

__version__ = "0.1.0"
