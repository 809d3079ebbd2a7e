"""The code-action menu. It stays short, and a bare cursor gets nothing from it."""

import re
from contextlib import suppress

from lsprotocol import types

from parley.core.errors import ParleyError
from parley.lsp.document import Document
from parley.lsp.session import Session


def code_actions(
    session: Session, document: Document, params: types.CodeActionParams
) -> list[types.Command | types.CodeAction]:
    where = params.range
    if _is_cursor(document, where) or params.context.only or not session.editor.options.trusted:
        return []
    at = {
        "uri": document.uri,
        "range": {
            "start": {"line": where.start.line, "character": where.start.character},
            "end": {"line": where.end.line, "character": where.end.character},
        },
        "wait": False,
    }
    actions: list[types.Command | types.CodeAction] = [
        _action("Fuse this selection", "parley.fuse", at),
        _action("Review with the panel", "parley.review", at),
    ]
    with suppress(ParleyError):  # a mistake in the config is explained when an action is run
        actions += [
            _action(f"Ask {agent.title} to review", "parley.review", at | {"panel": [agent.name]})
            for agent in session.editor.project(document.uri).roster.usable()
        ]
    return actions


def _is_cursor(document: Document, where: types.Range) -> bool:
    """In Helix a cursor selects one glyph, which can be a line end or many code points."""
    return not re.search(r"\w\W*\w", document.span(where).text(document.lines))


def _action(title: str, command: str, arguments: object) -> types.Command:
    # Every client takes a bare command. Some misread one that is wrapped in a CodeAction.
    return types.Command(title=title, command=command, arguments=[arguments])
