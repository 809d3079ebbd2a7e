"""Runs a command in a copy of a project, with no network, no home and no credentials.

`self_test` finds a sandbox that works, `dependencies` finds what the command may read, and `runner`
runs it within limits.
"""
