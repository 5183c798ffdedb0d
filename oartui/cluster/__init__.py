"""One scheduler on one transport."""
