"""Turning a pack into the outputs that each target should have. Nothing here changes a file."""
