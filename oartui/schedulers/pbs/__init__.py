"""PBS Pro and OpenPBS, Torque, and Moab."""

from oartui.schedulers.pbs.moab.scheduler import Moab
from oartui.schedulers.pbs.queries import PbsPro, Torque

__all__ = ["Moab", "PbsPro", "Torque"]
