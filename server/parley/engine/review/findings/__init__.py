"""Step 6: stores the findings, and tracks them as their code changes.

`recorder` writes a running review's findings to the `store`. `current` computes each one's position
(`positions`) and state (`states`) from its file's present text. Findings belong to `lines_of_work`,
and `git_sync` and `inheritance` carry them across checkouts, merges and renames.

API: `current`, `git_sync`, `lines_of_work`, `positions`, `states`, `store`.
"""
