"""The commands that look, and how their answers are put together."""
