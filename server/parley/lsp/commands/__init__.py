"""The `parley.*` commands. Importing a module here registers its commands."""

# ruff: noqa: F401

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
    proofs,
    pulls,
    questions,
    review,
    run_view,
    sessions,
)
