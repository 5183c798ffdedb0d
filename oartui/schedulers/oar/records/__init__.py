"""From the replies of `oarstat` to records."""
