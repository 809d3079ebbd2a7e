"""Fuzz personas, drafts, page names and queries, for under a minute: python fuzz/knowledge.py"""

import asyncio
import os
import tempfile
from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st

from parley.core.errors import ParleyError
from parley.crew import fulltext, personas
from parley.crew.personas import drafts
from parley.crew.wiki import Wiki
from parley.engine.files.git import GitError

LINES = (
    *("version = 1", "version = 'a'", "access = 'edit'", "target = ''", "target = 'a:b@low'"),
    *("[skills]", "[[skills]]", "skills = {}", "skills.deny = ['[']", "allow = []", "# a"),
    *("description = '''a", "b'''", "skills.allow = [\n'a', # b\n]"),
)
PIECES = ("<soul>", "</soul>", "..", "/", ".md", ".git", "-", '"', " ", "\r", "\n", "東", "\ud800")
texts = st.lists(st.sampled_from(PIECES) | st.text(max_size=5), max_size=6).map("".join)


@settings(max_examples=1500, deadline=None, database=None)
@given(st.lists(st.sampled_from(LINES), max_size=4), st.text(max_size=9), st.booleans())
def a_saved_persona_comes_back(lines: list[str], description: str, has_target: bool) -> None:
    (personas.user_folder() / "a").mkdir(parents=True, exist_ok=True)
    (personas.user_folder() / "a" / personas.SETTINGS).write_text("\n".join(lines))
    try:
        personas.load("a")
    except ParleyError:
        return
    target = "b" if has_target else None
    persona = personas.Persona(name="a", description=description, target=target, deny=["c"])
    personas.save(persona)
    assert personas.load("a") == persona


@settings(max_examples=1500, deadline=None, database=None)
@given(texts, st.text(max_size=20))
def any_text_is_a_query_or_a_reply(text: str, stored: str) -> None:
    assert fulltext.rank(text, [stored], 5) in ([], [0])
    assert all(drafts._parse_reply(text).values())


@settings(max_examples=300, deadline=None, database=None)
@given(texts, texts)
def a_written_page_is_listed_and_read(name: str, text: str) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        wiki = Wiki(Path(scratch, "wiki"))
        try:
            page = asyncio.run(wiki.write(name, text, author=text, base=None))
        except GitError:
            raise
        except ParleyError:
            return
        assert [path.name for path in Path(scratch).iterdir()] == ["wiki"]
        assert [info.name for info in asyncio.run(wiki.pages())] == [page.name]
        assert asyncio.run(wiki.read(page.name)) == page


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as home:
        os.environ["PARLEY_HOME"] = home
        a_saved_persona_comes_back()
        any_text_is_a_query_or_a_reply()
        a_written_page_is_listed_and_read()
