"""From a request to `oarsub`, and from a job back to a request."""
