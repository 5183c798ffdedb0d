"""OAR 2.5, 2.6 and 3."""

from oartui.schedulers.oar.scheduler import Oar

__all__ = ["Oar"]
