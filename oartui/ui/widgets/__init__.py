"""The parts of a screen. Each draws lines, and sends only those that changed."""
