"""What a cluster's logs say: their text, their analysis, curves and results."""
