"""Grid Engine's notations, which both its replies and its commands use."""
