"""Sending a job in another's place: one plan, one executor and one journal."""
