"""The checks that every submission passes, from the form, the command or Python."""
