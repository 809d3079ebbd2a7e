"""Reads the user's files, and makes the copies that agents work in.

`git` runs git safely, and `changes` asks it what differs. `tree` lists and fingerprints files.
`copies` makes temporary copies, which `copy_sync` brings up to date and `copy_cache` keeps between
runs.

API: `changes`, `copies`, `git`.
"""
