"""Fix: one agent fixes findings in a worktree, in rounds, until the panel and the tests agree."""
