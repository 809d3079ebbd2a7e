"""The `parley.*` commands. Importing a module here registers its commands."""

from parley.lsp.commands import agents, history, questions, review

__all__ = ["agents", "history", "questions", "review"]
