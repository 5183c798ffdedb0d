"""What oartui itself remembers."""
