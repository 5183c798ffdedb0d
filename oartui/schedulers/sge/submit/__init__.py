"""Submitting a job, and reading back how one was submitted."""
