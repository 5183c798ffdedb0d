"""How far a running job has come, and whether it will finish in time."""
