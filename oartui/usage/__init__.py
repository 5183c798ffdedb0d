"""What jobs use: sampled while they run, and added up once they have ended."""
