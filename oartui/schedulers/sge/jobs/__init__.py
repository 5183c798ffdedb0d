"""From records to jobs."""
