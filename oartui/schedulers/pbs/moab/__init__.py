"""Moab, through its own commands alone: some sites forbid those of the resource manager beneath it."""
