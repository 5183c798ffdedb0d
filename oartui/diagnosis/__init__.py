"""Why a job waits, and why it ended as it did."""
