"""Changing waiting jobs."""
