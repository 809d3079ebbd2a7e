"""Hovers: the answer to a question about these lines, and the findings on them."""

from collections.abc import Sequence
from pathlib import Path

from lsprotocol import types

from parley.core.markdown import escape_markdown, safe_markdown
from parley.core.text import without_whitespace
from parley.core.tracking import Span
from parley.engine.reporting import phrases, report
from parley.engine.results import Answered
from parley.lsp.document import EditorDocument
from parley.lsp.findings import FindingPublisher, ShownFinding

MAX_FINDINGS = 5
MAX_CHARACTERS = 20_000


class HoverAnswer:
    """An answer attached to the lines that were asked about. It is hidden until it has text."""

    def __init__(self, document: EditorDocument, region: Span, code: str | None = None) -> None:
        """`code` is what was asked about, as `code_in` gives it, if that may have changed."""
        self.document = document
        self.code = code or code_in(document.lines, region)
        self.run = ""
        self.markdown = ""
        document.regions[self] = region

    def finish(self, markdown: str) -> None:
        """Set the text, replacing earlier answers on the same lines. With no text, remove it."""
        regions = self.document.regions
        mine = regions.pop(self, None)
        if not (mine and markdown):
            return
        for other, region in answers(self.document):
            if region.line <= mine.end_line and mine.line <= region.end_line:
                del regions[other]
        self.markdown = markdown
        regions[self] = mine


def answers(document: EditorDocument) -> list[tuple[HoverAnswer, Span]]:
    """Return the document's finished answers, each with its lines."""
    regions = document.regions.items()
    return [(key, span) for key, span in regions if isinstance(key, HoverAnswer) and key.markdown]


def answer_markdown(result: Answered, report_file: Path | None) -> str:
    if len(result.answer) > MAX_CHARACTERS:
        cut = result.answer[:MAX_CHARACTERS] + "\n\n… The rest is in the report."
        result = result.model_copy(update={"answer": cut})
    link = [f"[Full report]({report_file.as_uri()})"] if report_file else []
    title = f"**Parley:** {escape_markdown(result.title)}"
    return "\n\n".join(
        [title, *report.answer(result, "####", safe_markdown), *report.caveats(result), *link]
    )


def hover(
    document: EditorDocument, findings: FindingPublisher, position: types.Position
) -> types.Hover | None:
    line = position.line
    shown = findings.on_lines(document, line, line)[:MAX_FINDINGS]
    blocks = [(each.span, _finding_markdown(each)) for each in shown]
    for answer, region in answers(document):
        if region.line <= line <= region.end_line:
            changed = code_in(document.lines, region) != answer.code
            warning = "*The code has changed since this was asked.*\n\n" if changed else ""
            blocks.append((region, warning + answer.markdown))
    if not blocks:
        return None
    first = min(span.line for span, _ in blocks)
    last = max(span.end_line for span, _ in blocks)
    return types.Hover(
        contents=types.MarkupContent(
            kind=types.MarkupKind.Markdown, value="\n\n---\n\n".join(text for _, text in blocks)
        ),
        range=document.to_range(Span(first, 0, last, len(document.lines[last].rstrip("\r\n")))),
    )


def _finding_markdown(shown: ShownFinding) -> str:
    finding = shown.current
    heading = f"**Parley:** {finding.severity}, {escape_markdown(phrases.support(finding))}"
    if shown.is_changed:
        heading += f"\n\n*{phrases.CHANGED.capitalize()}. Review it again, or mark it as fixed.*"
    return "\n\n".join([heading, *report.finding_details(finding)])


def code_in(lines: Sequence[str], region: Span) -> str:
    """Return the code on a region's lines, with all white space removed."""
    return without_whitespace("".join(lines[region.line : region.end_line + 1]))
