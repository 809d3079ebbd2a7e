"""Reads the settings that apply in a folder, and edits the user's own.

`config` has the settings and merges their sources, `config_editing` writes the user's file, and
`default_agent` chooses the agent of a plain run.

API: `config`, `config_editing`, `default_agent`.
"""
