"""All that runs in the background. It knows nothing of Textual."""
