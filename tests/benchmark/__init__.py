"""Speed, measured through a real pseudo-terminal. Run `python -m tests.benchmark`; docs/performance.md has the method."""
