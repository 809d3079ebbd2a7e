"""Runs: what Parley does, whichever surface asked for it."""
