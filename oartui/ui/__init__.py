"""The full-screen monitor. It never waits on I/O and never names a scheduler."""
