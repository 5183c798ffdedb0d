"""Slurm, from 20.11 on."""

from oartui.schedulers.slurm.scheduler import Slurm

__all__ = ["Slurm"]
