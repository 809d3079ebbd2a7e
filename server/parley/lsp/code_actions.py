"""The code-action menu: actions on the findings at the cursor, and more for a selection."""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cache

from lsprotocol import types

from parley.core import extras
from parley.core.errors import ParleyError
from parley.core.text import headline
from parley.lsp.document import EditorDocument
from parley.lsp.finding_actions import finding_actions
from parley.lsp.findings import diagnostic, suggested_edit
from parley.lsp.session import EditorSession

MAX_FINDINGS = 3
QUICK_FIX = types.CodeActionKind.QuickFix


def code_actions(
    session: EditorSession, document: EditorDocument, params: types.CodeActionParams
) -> list[types.Command | types.CodeAction]:
    only = params.context.only
    actions: list[types.Command | types.CodeAction] = []
    if not only or QUICK_FIX in only:
        actions += _for_findings(session, document, params.range)
    if not only and session.editor.options.trusted and not _is_cursor(document, params.range):
        actions += _for_selection(session, document, params.range)
        session.runs.prepare_soon(document.uri)
    return actions


def _is_cursor(document: EditorDocument, where: types.Range) -> bool:
    """Whether the range is only a cursor.

    Helix sends a cursor as a selection of one glyph, which can be a line end or many code points.
    """
    return not re.search(r"\w\W*\w", document.to_span(where).text(document.lines))


def _for_selection(
    session: EditorSession, document: EditorDocument, where: types.Range
) -> Iterator[types.Command]:
    """Yield bare commands: every client takes them, and some misread one inside a CodeAction."""
    arguments = {
        "uri": document.uri,
        "range": session.editor.diagnostics.as_json(where),
        "wait": False,
    }
    yield _command("Fuse this selection", "parley.fuse", arguments)
    yield _command("Review with the panel", "parley.review", arguments)
    with suppress(ParleyError):  # a mistake in the config is explained when an action is run
        for agent in session.runs.usable(document.uri):
            with_agent = arguments | {"agent": agent.name}
            yield _command(f"Ask {agent.title} to review", "parley.review", with_agent)
    if _has_crew():
        yield _command("Delegate this to...", "parley.crew.delegate", arguments)


@cache
def _has_crew() -> bool:
    return extras.installed("crew")


def _for_findings(
    session: EditorSession, document: EditorDocument, where: types.Range
) -> Iterator[types.CodeAction]:
    first = where.start.line
    last = where.end.line
    if where.end.character == 0 and last > first:  # it ends with the line before
        last -= 1
    shown = session.findings.on_lines(document, first, last)[:MAX_FINDINGS]
    for each in shown:
        finding, span, is_changed = each
        diagnostics = [diagnostic(document, each)]
        suffix = f": {headline(finding.message, 40)}" if len(shown) > 1 else ""
        if not is_changed and (edit := suggested_edit(document, finding, span)):
            yield types.CodeAction(
                title=f"Apply the suggested fix{suffix}",
                kind=QUICK_FIX,
                diagnostics=diagnostics,
                edit=edit,
            )
        if not (span.line <= first and last <= span.end_line):
            continue  # a wider selection is about more than this finding
        now = finding.model_copy(update={"status": "changed" if is_changed else "still_open"})
        for action in finding_actions(now, document.uri, trusted=session.editor.options.trusted):
            if action.command != "parley.applyFix":  # that is offered above, as an edit
                command = _command(action.title + suffix, action.command, *action.arguments)
                yield types.CodeAction(
                    title=command.title, kind=QUICK_FIX, diagnostics=diagnostics, command=command
                )


def _command(title: str, name: str, arguments: object) -> types.Command:
    return types.Command(title=title, command=name, arguments=[arguments])
