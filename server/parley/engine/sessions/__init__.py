"""Listing, searching, quoting, resuming and carrying over the agents' saved sessions.

`catalog` and what it imports are on the path of `parley resume --list`, which must start quickly.
They import the rest of the engine, and with it pydantic, only when they have to.

API: `catalog`, `export`, `fit_to_budget`, `listing`, `resume`, `store_locations`.
"""
