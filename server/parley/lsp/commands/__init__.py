"""The `parley.*` commands. Importing a module here registers its commands."""

from parley.lsp.commands import (
    agents,
    compare,
    convert,
    debates,
    findings,
    fixes,
    history,
    hooks,
    overview,
    panels,
    proofs,
    pulls,
    questions,
    review,
    sessions,
    viewing,
)

__all__ = [
    "agents",
    "compare",
    "convert",
    "debates",
    "findings",
    "fixes",
    "history",
    "hooks",
    "overview",
    "panels",
    "proofs",
    "pulls",
    "questions",
    "review",
    "sessions",
    "viewing",
]
