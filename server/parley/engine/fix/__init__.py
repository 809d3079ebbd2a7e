"""Has one agent fix findings in a worktree, in rounds, until the reviewers and the tests pass it.

`operation` plans the run, and `selection` chooses the fixer and the findings. In each of the
`rounds`, the fixer edits, `patch_tests` runs the proofs and the check, `rechecks` has the change
reviewed, and `outcomes` records the result.

API: `operation`.
"""
