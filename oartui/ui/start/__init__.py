"""What shows until there is a cluster."""
