"""All access to the cluster: its commands and its files."""
