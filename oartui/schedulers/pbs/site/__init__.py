"""What is learned about the site."""
