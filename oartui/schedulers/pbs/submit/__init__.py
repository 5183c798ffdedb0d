"""From a request to a submitted job, and back."""
