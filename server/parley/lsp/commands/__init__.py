"""The `parley.*` commands. Importing a module here registers its commands."""

from parley.lsp.commands import (
    agents,
    findings,
    history,
    panels,
    questions,
    review,
    sessions,
    viewing,
)

__all__ = ["agents", "findings", "history", "panels", "questions", "review", "sessions", "viewing"]
