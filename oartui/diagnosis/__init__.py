"""What can be worked out about a job: why it waits or failed, its progress, its metrics and its use of resources."""
