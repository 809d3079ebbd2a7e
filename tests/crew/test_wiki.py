import asyncio
import os
import subprocess
import sys

import pytest

from parley.core.errors import ParleyError, UsageError
from parley.crew.wiki import EXTERNAL_AUTHOR, MAX_PAGE_BYTES, Wiki, WikiConflictError

LIST = "# Plan\n\none\n\ntwo\n\nthree\n\nfour\n"
WRITER = """
import asyncio, pathlib, sys
from parley.crew.wiki import Wiki
folder, text, base = sys.argv[1:]
asyncio.run(Wiki(pathlib.Path(folder)).write("plan", text, author="other", base=base or None))
"""


@pytest.fixture
def wiki(tmp_path):
    return Wiki(tmp_path / "wiki")


async def add(wiki, name="plan", text=LIST):
    return await wiki.write(name, text, author="lead", base=None)


async def authors(wiki, name="plan"):
    return [revision.author for revision in await wiki.history(name)]


def writer(wiki, text, base=""):
    return subprocess.Popen([sys.executable, "-c", WRITER, str(wiki.folder), text, base])


def git(folder, *words):
    return subprocess.run(["git", *words], cwd=folder, check=True, capture_output=True).stdout


async def test_a_page_from_first_word_to_removal(wiki):
    assert await wiki.pages() == await wiki.search("plan") == []
    first = await add(wiki)
    assert await add(wiki) == first == await wiki.read("plan.md")
    second = await wiki.write("plan", "Later.", author="Zoë <b>\n", base=first.revision)
    assert (await wiki.history("plan"))[0].revision == second.revision
    assert [(page.name, page.title) for page in await wiki.pages()] == [("plan", "plan")]

    await wiki.remove("plan", author="...")
    assert await wiki.pages() == []
    assert await authors(wiki) == ["unknown", "Zoë b", "lead"]
    assert git(wiki.folder, "show", f"{second.revision}:plan.md") == b"Later."
    with pytest.raises(WikiConflictError, match="removed"):
        await wiki.write("plan", "Again.", author="lead", base=second.revision)
    for gone in (wiki.read("plan"), wiki.remove("plan", author="lead"), wiki.history("never")):
        with pytest.raises(UsageError, match="no page"):
            await gone


async def test_tasks_and_processes_that_write_at_once_are_all_merged(wiki):
    base = (await add(wiki)).revision
    others = [writer(wiki, LIST.replace(word, word.upper()), base) for word in ("one", "two")]
    await asyncio.gather(
        *(
            Wiki(wiki.folder).write("plan", LIST.replace(w, w.upper()), author=w, base=base)
            for w in ("three", "four")
        )
    )
    assert [other.wait() for other in others] == [0, 0]
    merged = await wiki.read("plan")
    assert merged.text == "# Plan\n\nONE\n\nTWO\n\nTHREE\n\nFOUR\n"
    assert await wiki.write("plan", LIST.replace("one", "ONE"), author="x", base=base) == merged
    assert len(await wiki.history("plan")) == 5


async def test_a_conflict_changes_nothing(wiki):
    base = (await add(wiki)).revision
    kept = await wiki.write("plan", LIST.replace("one", "uno"), author="a", base=base)
    for stale in (base, None, "0" * 40, "HEAD"):
        with pytest.raises(WikiConflictError, match="not saved"):
            await wiki.write("plan", LIST.replace("one", "eins"), author="b", base=stale)
    assert await wiki.read("plan") == kept


async def test_an_editors_changes_are_committed_first_and_keep_their_line_ends(wiki):
    base, file = (await add(wiki)).revision, wiki.folder / "plan.md"

    def saved(text):
        return text.replace("\n", "\r\n").encode("utf-8-sig")

    file.write_bytes(saved(LIST.replace("one", "café")))
    page = await wiki.write("plan", LIST.replace("four", "4"), author="lead", base=base)
    assert page.text == "# Plan\n\ncafé\n\ntwo\n\nthree\n\n4\n"
    assert file.read_bytes() == saved(page.text)
    assert [page.title for page in await wiki.pages()] == ["Plan"]

    file.write_text("Last words.")
    await wiki.remove("plan", author="lead")
    assert await authors(wiki) == ["lead", EXTERNAL_AUTHOR, "lead", EXTERNAL_AUTHOR, "lead"]


def wrap_git(home, monkeypatch, word, action):
    """Have a shell do `action` in the wiki when git is given `word`."""
    real = subprocess.check_output(["sh", "-c", "command -v git"], text=True).strip()
    script = home / "bin" / "git"
    script.write_text(f'#!/bin/sh\ncase " $* " in *" {word} "*) {action};; esac\nexec {real} "$@"')
    script.chmod(0o755)
    monkeypatch.setenv("PATH", f"{script.parent}{os.pathsep}{os.environ['PATH']}")
    return script


@pytest.mark.skipif(sys.platform == "win32", reason="needs a shell")
async def test_a_save_in_the_middle_of_a_write_is_not_overwritten(wiki, home, monkeypatch):
    base = (await add(wiki)).revision
    wrap_git(home, monkeypatch, "cat-file", "echo Mine. > plan.md")
    with pytest.raises(WikiConflictError, match="editor"):
        await wiki.write("plan", "Theirs.", author="lead", base=base)
    assert (await wiki.read("plan")).text == "Mine.\n"


@pytest.mark.skipif(sys.platform == "win32", reason="needs a shell")
@pytest.mark.parametrize(
    ("word", "locks"),
    [("init", "config.lock"), ("commit", "index.lock HEAD.lock refs/heads/master.lock")],
)
async def test_a_writer_that_is_killed_leaves_a_wiki_that_works(
    wiki, home, monkeypatch, word, locks
):
    script = wrap_git(home, monkeypatch, word, f"cd .git; touch {locks}; kill -9 $PPID; exit")
    assert writer(wiki, LIST).wait() == -9
    script.unlink()
    assert (await add(wiki)).text == LIST
    assert git(wiki.folder, "status", "--porcelain") == b""


async def test_the_lock_of_the_users_own_git_is_respected(wiki):
    await add(wiki)
    (lock := wiki.folder / ".git" / "index.lock").touch()
    with pytest.raises(ParleyError, match=r"index\.lock"):
        await add(wiki, "other")
    assert lock.exists()


async def test_a_merge_of_the_users_is_left_for_them_to_finish(wiki):
    page = await add(wiki)
    (wiki.folder / ".git" / "MERGE_HEAD").write_text(page.revision)
    (wiki.folder / "plan.md").write_text("<<<<<<<")
    with pytest.raises(ParleyError, match="merge"):
        await wiki.read("plan")
    assert git(wiki.folder, "status", "--porcelain") == b" M plan.md\n"


async def test_git_settings_hooks_and_an_outer_repository_play_no_part(repo, project, home):
    wiki, before = Wiki(project / "wiki"), git(project, "rev-parse", "HEAD")
    (home / ".gitconfig").write_text("[commit]\ngpgSign = true\n[user]\nuseConfigOnly = true")
    await add(wiki, "first")
    (wiki.folder / ".gitignore").write_text("*.md")
    (hook := wiki.folder / ".git" / "hooks" / "pre-commit").parent.mkdir()
    hook.write_text("#!/bin/sh\nexit 1")
    hook.chmod(0o755)
    await add(wiki)
    assert await authors(wiki) == ["lead"]
    assert git(project, "rev-parse", "HEAD") == before


@pytest.mark.parametrize(
    "name",
    [
        *("", "../up", "/root", "a//b", "a/../b", ".git/config", "a/.GIT/b", "GIT~1/config"),
        *("a\\b", "C:x", "nul", "Con.txt", "dot./b", "a*", "a\nb", "a\0", "\ud800", "é" * 61),
    ],
)
async def test_a_name_that_is_unsafe_on_any_system_is_refused(wiki, name):
    with pytest.raises(UsageError, match="cannot be the name"):
        await add(wiki, name)


async def test_names_match_whatever_their_case_and_accents(wiki):
    page = await add(wiki, "-Ops/Café [1]")
    assert await wiki.read("-ops/cafe\u0301 [1]") == page
    await add(wiki, "-OPS/other")
    assert [page.name for page in await wiki.pages()] == ["-Ops/Café [1]", "-Ops/other"]


async def test_links_are_not_followed(wiki, project):
    (project / "private.md").write_text("Private.")
    wiki.folder.mkdir()
    (wiki.folder / "out").symlink_to(project)
    (wiki.folder / "page.md").symlink_to(project / "private.md")
    assert await wiki.pages() == []
    for attempt in (wiki.read("page"), wiki.read("out/private"), add(wiki, "out/new")):
        with pytest.raises(UsageError, match="link"):
            await attempt


async def test_what_is_not_a_page_is_refused_and_left_alone(wiki):
    for text, cause in (("é" * (MAX_PAGE_BYTES // 2 + 1), "200 kB"), ("a\0", "NUL")):
        with pytest.raises(UsageError, match=cause):
            await add(wiki, text=text)
    wiki.folder.mkdir()
    (wiki.folder / "plan.md").write_bytes(b"caf\xe9")
    with pytest.raises(UsageError, match="UTF-8"):
        await add(wiki)
    assert (wiki.folder / "plan.md").read_bytes() == b"caf\xe9"
    assert [page.name for page in await wiki.pages()] == ["plan"]


async def test_a_folder_that_cannot_be_made_is_explained(project):
    with pytest.raises(ParleyError, match="Cannot use the wiki"):
        await add(Wiki(project / "ledger.py" / "wiki"))


async def test_search_finds_pages_by_their_words_and_names(wiki):
    wiki.folder.mkdir()
    (wiki.folder / "releases.md").write_text("# Shipping\n\nTag it. Deployed on Tuesdays. Rest.")
    (wiki.folder / "style.md").write_text("Code has tabs.")
    assert [tuple(dict(hit).values()) for hit in await wiki.search('"deploying" OR (')] == [
        ("releases", "Shipping", "Deployed on Tuesdays.")
    ]
    for query in ("Style", "code"):
        assert [hit.name for hit in await wiki.search(query)] == ["style"]
    assert await wiki.search("the weather code") == []


@pytest.mark.parametrize("query", ["Postgres", "sql", "postgres upgrade notes"])
async def test_search_finds_a_part_of_a_word_after_the_whole_word(wiki, query):
    wiki.folder.mkdir()
    (wiki.folder / "a.md").write_text("# Data\n\nWe run PostgreSQL 17.")
    (wiki.folder / "b.md").write_text("Postgres speaks SQL.")
    (wiki.folder / "c.md").write_text("Tabs.")
    hits = [(hit.name, hit.excerpt) for hit in await wiki.search(query)]
    assert hits == [("b", "Postgres speaks SQL."), ("a", "We run PostgreSQL 17.")]


async def test_a_folder_cannot_take_the_place_of_a_page(wiki):
    with pytest.raises(UsageError, match="cannot be the name"):
        await add(wiki, "plan.MD/steps")
