"""A package for each scheduler, behind `interface.Scheduler`."""
