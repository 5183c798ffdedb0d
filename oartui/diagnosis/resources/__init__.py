"""Warnings about CPU, GPU and memory use, while a job runs and after it ends."""
