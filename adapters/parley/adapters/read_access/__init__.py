"""Limiting the files that an agent may read."""
