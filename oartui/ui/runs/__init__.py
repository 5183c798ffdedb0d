"""Several runs at once: their results, their curves, and what their logs hold."""
