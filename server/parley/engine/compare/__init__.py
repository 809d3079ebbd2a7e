"""Gives one prompt to several targets. In write mode, each makes a patch in its own worktree.

`operation` runs it. `worktrees` and `edits` give each agent a copy and save its patch, `checks`
runs the user's command on that, and `judge` recommends one. `applying` puts a patch into the user's
files.

API: `applying`, `patch_text`, `patches`.
"""
