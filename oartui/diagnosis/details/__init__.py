"""The wording of a job's details, for the screen, the commands and the library."""
