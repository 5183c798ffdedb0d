"""A cluster that is reached over SSH, with nothing installed on it."""
