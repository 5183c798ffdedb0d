"""Holding, resuming, suspending and deleting."""
