import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from parley.core.markdown import escape_markdown, safe_markdown

HOSTILE = [
    "<script>alert(1)</script>",
    "<img src=https://example.com/x>",
    "![x](https://example.com/x.png)",
    "[run](command:workbench.action.terminal.new)",
    "<command:x>",
    "[run][1]\n\n[1]: command:x",
]
SYNTAX = ["`", "```", "~~~", "\n", "\n\n", "    ", "\\", "> ", "- ", "|", "\n|-|\n", "!", "x", "\r"]
markdown = st.lists(st.sampled_from(HOSTILE + SYNTAX), max_size=8).map("".join)


@settings(max_examples=500)
@given(markdown, markdown, markdown)
def test_no_sequence_of_replies_makes_anything_live(first, second, title):
    page = (
        f"# {escape_markdown(title)}\n\n{safe_markdown(first)}\n\n# Next\n\n{safe_markdown(second)}"
    )
    html = MarkdownIt("commonmark").enable("table").render(page)
    assert "<h1>Next</h1>" in html
    assert not [tag for tag in ("<script", "<img", 'href="command') if tag in html]


@pytest.mark.parametrize(
    "text",
    [
        "**Bold**, `vec![1] < x[0]`, a < b and [docs](https://example.com).",
        "```html\n<script>x</script>\n```",
    ],
)
def test_harmless_markdown_is_untouched(text):
    assert safe_markdown(text) == text


def test_only_the_live_part_is_escaped():
    assert safe_markdown("**A** <b> `<b>`\n\n```\n<b>\n```") == "**A** \\<b> `<b>`\n\n```\n<b>\n```"


@given(st.text("_a. /é1", max_size=12).map(lambda text: f"x/{text}/x"))
def test_a_literal_name_is_shown_as_it_is(name):
    assert MarkdownIt().renderInline(escape_markdown(name)) == " ".join(name.split())


def test_a_name_in_underscores_is_not_bold():
    text = "**So** pkg/__init__.py sets __all__, see `__init__` [here](https://x.test/__init__)"
    assert MarkdownIt().renderInline(safe_markdown(text)) == (
        "<strong>So</strong> pkg/__init__.py sets __all__, see <code>__init__</code>"
        ' <a href="https://x.test/__init__">here</a>'
    )
