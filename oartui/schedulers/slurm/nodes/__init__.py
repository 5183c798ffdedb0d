"""Hosts, and what runs or is planned on them."""
