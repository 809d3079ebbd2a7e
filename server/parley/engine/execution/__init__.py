"""Starts an agent, sends it a prompt and reads its reply. `Run` drives these modules.

`launcher` starts the agent, or takes it from the `pool`. `reply` streams its answer into an
attempt, within a `deadline`, and `rate_limits` resends a prompt that was refused.
"""
