"""Makes a model's Markdown safe to render: it stays formatted, but loads and runs nothing."""

import re
from collections.abc import Callable
from functools import cache, partial
from typing import TYPE_CHECKING, Any

from parley.core.text import fenced, printable, split_lines

if TYPE_CHECKING:
    from markdown_it import MarkdownIt

MAX_FORMATTED_CHARACTERS = 100_000  # parsing more would stall the server

_CODE_SPAN_OR_OPENER = re.compile(r"\\.|(?<!`)(`+)(?!`).+?(?<!`)\1(?!`)|(?P<opener>[<\[])")
_CODE_SPAN_OR_DUNDER = re.compile(
    r"\\.|(?<!`)(`+)(?!`).+?(?<!`)\1(?!`)|https?://\S+|(?P<dunder>\b__[a-z]\w*__\b)"
)


def safe_markdown(markdown: str) -> str:
    """Escape HTML, images, and every link that is not to the web. Other formatting is kept."""
    markdown = printable(markdown).strip("\n")
    if "__" in markdown and len(markdown) <= MAX_FORMATTED_CHARACTERS:
        # Models write bold with asterisks, so __init__ is a name.
        markdown = _outside_code(markdown, partial(_CODE_SPAN_OR_DUNDER.sub, _escape_dunder))
    if not re.search(r"[<\[]|```|~~~", markdown):
        return markdown
    if len(markdown) > MAX_FORMATTED_CHARACTERS:
        return fenced(markdown)
    if _is_safe(markdown):
        return markdown
    escaped = _outside_code(markdown, partial(_CODE_SPAN_OR_OPENER.sub, _escape_opener))
    return escaped if _is_safe(escaped) else fenced(markdown)


def escape_markdown(text: str) -> str:
    """Put `text` on one line, and escape everything that Markdown would interpret."""
    # Only an underscore between two letters or digits can never mark emphasis.
    marks = r"[\\`*\[\]<&|~]|(?<![^\W_])_|_(?![^\W_])"
    return re.sub(marks, r"\\\g<0>", printable(" ".join(text.split())))


@cache
def _markdown_parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    class _AnyLink(MarkdownIt):
        def validateLink(self, url: str) -> bool:  # noqa: N802
            return True  # another renderer may follow what this one would pass over

    return _AnyLink("commonmark").enable("table")


def _is_safe(markdown: str) -> bool:
    # A fence left open would swallow the rule, and turn the code that follows into live text.
    environment: dict[str, Any] = {}
    blocks = _markdown_parser().parse(f"{markdown}\n\n---", environment)
    if not blocks or blocks[-1].type != "hr" or environment.get("references"):
        return False
    for token in (token for block in blocks for token in (block, *(block.children or ()))):
        if token.type in ("html_block", "html_inline", "image"):
            return False
        if token.type == "link_open" and not re.match("https?://", str(token.attrs["href"])):
            return False
    return True


def _outside_code(markdown: str, escape: Callable[[str], str]) -> str:
    """Apply `escape` to each line that is not in a code block."""
    code_lines = {
        number
        for token in _markdown_parser().parse(markdown)
        if token.type in ("fence", "code_block") and token.map
        for number in range(*token.map)
    }
    return "".join(
        line if number in code_lines else escape(line)
        for number, line in enumerate(split_lines(markdown))
    )


def _escape_dunder(match: re.Match[str]) -> str:
    return escape_markdown(match[0]) if match["dunder"] else match[0]


def _escape_opener(match: re.Match[str]) -> str:
    return f"\\{match[0]}" if match["opener"] else match[0]
