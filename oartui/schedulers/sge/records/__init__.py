"""From the replies of `qstat` and `qacct` to records."""
