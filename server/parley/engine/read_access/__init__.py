"""Decides which files each agent may read.

`survey` sorts a project's files, `policy` gathers the rules for one agent, and `visibility`
combines the two into the `ReadPolicy` that the agent's adapter enforces.
"""
