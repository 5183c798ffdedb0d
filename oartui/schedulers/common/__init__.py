"""What several schedulers need, written once."""
