"""Grid Engine: Son of Grid Engine, and its relatives from Sun, Univa and Altair."""

from oartui.schedulers.sge.scheduler import GridEngine

__all__ = ["GridEngine"]
