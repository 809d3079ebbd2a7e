"""Where each agent keeps its conversations, and in what form.

Listing must start quickly, so nothing here imports pydantic, anyio or the agents' own modules.
"""
