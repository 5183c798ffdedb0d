"""A job's log, as a pane and full screen."""
