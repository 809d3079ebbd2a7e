"""Puts results into words.

`phrases` has the short texts of a status bar or a list, `report` the Markdown report, and `stats`
the totals over the history.

API: `phrases`, `report`, `stats`.
"""
