"""Reading a job's log by byte window, whatever its size."""
