"""Reviews what the user's own agent changes, each time that it ends a turn.

`installation` adds the agent's hook, which calls `events`. That compares `snapshots` of the
checkout, and `attribution` picks out the agent's own edits. `turn_review` has them reviewed, and
`delivery` sends the findings back to the agent.

`events`, `snapshots` and `state` run on every turn, so they import nothing that is slow to load.

API: `coverage`, `events`, `installation`, `state`.
"""
