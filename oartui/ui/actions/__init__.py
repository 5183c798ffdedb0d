"""The keys that change jobs."""
