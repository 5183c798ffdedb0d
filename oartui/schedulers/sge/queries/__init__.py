"""Running the commands that look, and putting their replies together."""
