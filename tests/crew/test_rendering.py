"""Markdown, as the console is given it."""

import pytest

from parley.crew.operations.rendering import render
from parley.crew.requests import Render

WEB = 'title="https://a.example" target="_blank" rel="noopener noreferrer"'


@pytest.mark.parametrize(
    ("page", "markdown", "expected"),
    [
        (None, "<img src=x onerror=y>", "<p>&lt;img src=x onerror=y&gt;</p>"),
        (None, "[a](https://a.example 'safe')", f'<a href="https://a.example" {WEB}>a</a>'),
        (None, "![a](https://a.example)", "<p>!<a href="),
        (None, "[a](src/a.py)", "<p>[a](src/a.py)</p>"),
        (None, "[unseen]: https://a.example", "<p>[unseen]: https://a.example</p>"),
        (None, "one\ntwo\u202e", "one<br />\ntwo\ufffd"),
        (None, "|a|\n|-:|\n|1|", '<td align="right">1</td>'),
        pytest.param(None, "<" * 100_001, "<pre>&lt;", id="long"),
        ("a", "[a](javascript:x) [b](//a.example)", "<p>[a](javascript:x) [b](//a.example)</p>"),
        ("a", "[a](java&#115;cript&#58;x)", "<p>[a](javascript:x)</p>"),
        ("ops/a", "[b](b.md#top)", '<a href="#/wiki/ops%2Fb">'),
        ("ops/a", "[b](<../../../caf\u00e9 b>)", '<a href="#/wiki/caf%C3%A9%20b">'),
        ("ops/a", "[b](/b)", '<a href="#/wiki/b">'),
    ],
)
async def test_markdown_loads_and_runs_nothing(page, markdown, expected):
    (html,) = (await render(None, Render(texts=[markdown], page=page))).html
    assert expected in html
