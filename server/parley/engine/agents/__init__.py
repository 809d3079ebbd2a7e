"""Chooses the agents of a run, and checks that they work.

`targets` parses `agent[:model][@effort]`, `roster` resolves that to an agent, and `default_panel`
picks agents when none is named, avoiding those whose `quotas` are spent. `doctor` and `live_check`
diagnose them. `function_tool` offers a Python function to an agent.

API: `doctor`, `function_tool`, `live_check`, `targets`.
"""
