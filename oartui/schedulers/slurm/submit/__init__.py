"""Submitting with sbatch, and reading a script or a past job back into a spec."""
