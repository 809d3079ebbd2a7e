"""Renders Markdown for the console, as HTML that loads and runs nothing."""

import posixpath
import re
from collections.abc import Awaitable, Callable
from html import escape
from typing import Any
from urllib.parse import quote, unquote

import anyio
from markdown_it import MarkdownIt
from markdown_it.token import Token

from parley.core.markdown import MAX_FORMATTED_CHARACTERS
from parley.core.text import printable, well_formed
from parley.crew import requests, results
from parley.crew.context import Crew

_WEB = re.compile("https?://", re.IGNORECASE)
_RELATIVE = re.compile(r"(?!//)[^:#?]+(#.*)?")


class _Renderer(MarkdownIt):
    """A Markdown renderer that allows only web links and, on a wiki page, links to other pages."""

    def __init__(self, page: str | None) -> None:
        # A wiki page may be wrapped by hand. In a message, a line break is meant.
        super().__init__("commonmark", {"html": False, "breaks": page is None})
        # The definition of a reference would be text that nobody sees.
        self.enable(["table", "strikethrough"]).disable(["image", "reference"])
        self._page = page

    def validateLink(self, url: str) -> bool:  # noqa: N802
        return bool(_WEB.match(url) or (self._page is not None and _RELATIVE.fullmatch(url)))

    def html(self, markdown: str) -> str:
        markdown = printable(well_formed(markdown))
        if len(markdown) > MAX_FORMATTED_CHARACTERS:
            return f"<pre>{escape(markdown)}</pre>"
        blocks = self.parse(markdown)
        for block in blocks:
            for token in (block, *(block.children or ())):
                self._adapt(token)
        return str(self.renderer.render(blocks, self.options, {}))

    def _adapt(self, token: Token) -> None:
        """Rewrite a token's style or link so that it works under the console's content policy."""
        if style := token.attrs.pop("style", None):  # a cell's, which the page's policy forbids
            token.attrs["align"] = str(style).removeprefix("text-align:")
        if token.type != "link_open":
            return
        if _WEB.match(url := str(token.attrs["href"])):
            token.attrs |= {"title": url, "target": "_blank", "rel": "noopener noreferrer"}
        else:
            folder = posixpath.dirname(f"/{self._page}")
            path = posixpath.normpath(posixpath.join(folder, unquote(url.partition("#")[0])))
            token.attrs = {"href": f"#/wiki/{quote(path.lstrip('/').removesuffix('.md'), '')}"}


async def render(_: Crew, request: requests.Render) -> results.Rendered:
    html = map(_Renderer(request.page).html, request.texts)
    return await anyio.to_thread.run_sync(lambda: results.Rendered(html=list(html)))


OPERATIONS: dict[type, Callable[[Crew, Any], Awaitable[Any]]] = {requests.Render: render}
