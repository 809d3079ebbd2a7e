"""Proving a finding: an agent writes a test of it, and Parley runs that in the sandbox."""
