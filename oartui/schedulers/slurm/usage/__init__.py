"""What jobs and users have used."""
