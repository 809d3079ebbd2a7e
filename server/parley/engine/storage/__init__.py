"""Stores runs in the user's SQLite file, and deletes them.

`database` opens and migrates the file, `history` saves and reads runs, and `deletion` removes them.
`saved_requests` adds to each request what a retry or a follow-up carries over.

API: `database`, `deletion`, `history`.
"""
