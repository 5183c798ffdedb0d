"""PBS Pro and OpenPBS, Torque, and Moab."""

from oartui.schedulers.pbs.moab import Moab
from oartui.schedulers.pbs.qstat import PbsPro, Torque

__all__ = ["Moab", "PbsPro", "Torque"]
