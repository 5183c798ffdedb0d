"""A cluster, its home folder and several oartuis in one thread, where a test decides who takes the next step."""
