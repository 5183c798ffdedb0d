"""The subcommands, for scripts and for one-off questions. They never import Textual."""
