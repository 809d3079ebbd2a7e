"""Reviewing what a user's own agent changes, as each of its turns ends.

`events`, `snapshots` and `state` run on every turn, so they import nothing that is slow to load.
"""
