"""Textual's link to the terminal. Only this package uses Textual's private names."""
