"""Jobs as processes on this machine. docs/shell.md describes the behaviour and the stored format."""
