"""Choosing and arranging jobs: the filter, the sort and the folding of arrays."""
