"""A module for each thing that the loop keeps up to date."""
