"""Storing answers with the text that they are about, so that their hovers survive a restart."""

import time

from parley.core.model import Model
from parley.core.text import split_lines
from parley.core.tracking import Span, TextChange
from parley.engine.project import is_uri
from parley.engine.review.findings.store import FindingStore, save_snapshot
from parley.engine.storage.database import Database
from parley.lsp.document import EditorDocument
from parley.lsp.hover import HoverAnswer, answers

KEPT_SECONDS = 24 * 3600  # then it is only in the history


class _Saved(Model):
    region: Span
    code: str
    markdown: str


def save_hovers(database: Database, document: EditorDocument) -> None:
    """Replace the stored answers of a document with those that it has now."""
    if is_uri(document.key):  # an editor reuses the names of untitled buffers
        return
    with database.transaction() as connection:
        snapshot = save_snapshot(connection, document.text)
        connection.execute("delete from hovers where file = ?", (document.key,))
        for answer, region in answers(document):
            body = _Saved(region=region, code=answer.code, markdown=answer.markdown)
            connection.execute(
                "insert or replace into hovers select id, ?, ?, ? from runs where id = ?",
                (document.key, snapshot, body.model_dump_json(), answer.run),
            )


def restore_hovers(database: Database, document: EditorDocument) -> None:
    """Put the answers of the last day back on a document that has none."""
    if document.regions:
        return
    rows = database.rows(
        "select run, snapshot, body from hovers join runs on id = run"
        " where file = ? and started > ?",
        document.key,
        time.time() - KEPT_SECONDS,
    )
    for run, snapshot, body in rows:
        saved = _Saved.model_validate_json(body)
        lines = split_lines(FindingStore(database).snapshot(snapshot))
        region = (
            TextChange(lines, document.lines).replacement_lines(saved.region) if lines else None
        )
        if region:
            answer = HoverAnswer(document, region, saved.code)
            answer.run = run
            answer.markdown = saved.markdown
