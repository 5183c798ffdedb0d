"""The spool, and the process that runs its jobs. That starts with `python -S`: import only the standard library."""
