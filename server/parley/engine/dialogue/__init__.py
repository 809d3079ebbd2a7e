"""The runs in which two agents take turns: a `debate` over a plan, or a free conversation.

`loop` is their shared base, `moves` parses a debater's turn, and `resume` continues a saved run.

API: `moves`, `resume`.
"""
