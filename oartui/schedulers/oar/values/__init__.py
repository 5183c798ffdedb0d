"""OAR's notations for times, resources, messages and task numbers."""
