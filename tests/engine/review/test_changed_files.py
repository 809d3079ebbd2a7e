"""Whatever git shows as changed is reviewed, left out by a rule, or a failure."""

import pytest

from parley.core.errors import UsageError
from parley.engine.review.prompting.batches import split_into_batches
from parley.engine.review.scope import loader
from tests.engine.review.test_scopes import EDITED, GENERATED, OTHER, SCOPES, check, made
from tests.support.notebooks import notebook
from tests.support.platforms import posix_only
from tests.support.repository import Repository

__all__ = ["check"]

LINE = [(1, 1)]
POINTER = "version https://git-lfs.github.com/spec/v1\noid sha256:{}\nsize 1\n"
every_scope = pytest.mark.parametrize("scope", SCOPES)


def shown(review_input):
    texts = {}
    for excerpt in (
        excerpt for batch in split_into_batches(review_input.files) for excerpt in batch
    ):
        texts[excerpt.file.path] = texts.get(excerpt.file.path, "") + excerpt.shown
    return texts


@every_scope
@posix_only("modes and symbolic links")
async def test_a_change_that_adds_no_line(check, repo, project, scope):
    (project / "now").symlink_to("v1")
    (project / "was_link").symlink_to("ledger.py")
    before = {"run.sh": "#!/bin/sh\n", "pkg/__init__.py": "", "emptied.py": "a\nb\n"}
    repo.commit(before | {"auth.py": "auth = 1\n", "logo.png": b"\0", "uv.lock": "x\n"})
    repo.write(dict.fromkeys(["pkg/__init__.py", "auth.py", "logo.png", "uv.lock"]))
    repo.write({"emptied.py": "\n", "now": None, "was_link": None})
    repo.write({"was_link": "x\n"})
    (project / "run.sh").chmod(0o755)
    (project / "auth.py").symlink_to("stub.py")
    (project / "now").symlink_to("v2")

    says = {
        "run.sh": "makes this file executable",
        "pkg/__init__.py": "deletes this file",
        "emptied.py": "empties this file",
        "auth.py": 'now a symbolic link to "stub.py"',
        "now": 'now a symbolic link to "v2"',
        "was_link": "was a symbolic link",
        "logo.png": "deletes this file",
    }
    want = dict.fromkeys(says, LINE) | {"emptied.py": [(1, 2)]}
    review_input = await check(want | {"uv.lock": "a lock file"}, **made(repo, scope))
    texts = shown(review_input)
    assert [path for path, words in says.items() if words not in texts[path]] == []


@pytest.mark.parametrize("scope", SCOPES[1:])
async def test_a_move_into_or_out_of_what_is_ignored(check, repo, scope):
    repo.commit({".parley.toml": "review.ignore = ['attic/']\n", "attic/old.py": "a\nb\n"})
    repo.git("mv", "ledger.py", "attic")
    repo.git("mv", "attic/old.py", ".")
    want = {"ledger.py": LINE, "attic/ledger.py": "matches review.ignore", "old.py": [(1, 2)]}
    assert "attic/ledger.py" in shown(await check(want, **made(repo, scope)))["ledger.py"]


@every_scope
async def test_a_change_cannot_exempt_its_own_files(check, repo, scope):
    old = "api.py linguist-generated\n"
    repo.commit({".gitattributes": old, "a.py": "a\n"})
    new = "*.py text\nb.py linguist-generated\nc.py linguist-vendored\nd.py filter=crypt\n"
    repo.write({f"{name}.py": f"{name}\n" for name in ("api", "b", "c", "d")})
    repo.write({".gitattributes": old + new, "a.py": GENERATED + "a\n", "e.go": GENERATED})
    repo.write({"sub/.parley.toml": "allowed_agents = ['zed']\n", "sub/f.py": "f\n"})
    want = dict.fromkeys(["a.py", "b.py", "c.py", "e.go"], LINE)
    want |= dict.fromkeys(["sub/.parley.toml", "sub/f.py"], "!sub/.parley.toml does not allow ann")
    want |= {"d.py": "!encrypted by a git filter that this change sets", "api.py": "generated"}
    await check(want | {".gitattributes": [(2, 5)]}, **made(repo, scope))


async def test_review_ignore_does_not_hide_a_change_to_itself(check, repo):
    repo.write({".parley.toml": "review.ignore = ['*']\n", "a.py": "a\n"})
    await check({".parley.toml": LINE, "a.py": "matches review.ignore"})


@every_scope
async def test_what_git_calls_binary(check, repo, scope):
    repo.commit({".gitattributes": "hidden.py -diff\n", "notes": "text\n"})
    sources = {"hidden.py": "x\n", "early.js": "\0\0\0x\n", "script": "run it # \0\n"}
    repo.write(
        sources
        | {"notes": b"\0\1\2", "data": b"\0\3\4", "wide": "x = 1; y = 2".encode("utf-16-le")}
    )
    want = dict.fromkeys(sources, LINE) | {"data": "binary", "wide": "!not UTF-8 text"}
    want["notes"] = "!was text, and is now binary"
    if scope == "diff":
        lacking = "!the diff lacks its lines; `git diff --text` has them"
        want = dict.fromkeys(want, lacking) | {"data": "binary", "notes": "binary"}
    await check(want, **made(repo, scope))


@every_scope
async def test_filters(check, repo, scope):
    repo.commit({".gitattributes": "*.csv filter=lfs\nbig.py filter=lfs\n*.ini filter=redact\n"})
    repo.write({"a.csv": POINTER.format(1), "big.py": POINTER.format(2), "a.ini": "x = 1\n"})
    want = {"a.csv": "stored in Git LFS", "big.py": "!only its Git LFS pointer is here"}
    unrun = "!stored through a git filter that Parley does not run; name it, or review it staged"
    if scope == "branch":  # whether git vouches for the file on disk depends on its timestamp
        repo.write({"a.ini": None})
    else:
        want["a.ini"] = unrun if scope == "uncommitted" else LINE
    await check(want, **made(repo, scope))


@every_scope
async def test_notebooks(check, repo, scope):
    first = notebook("a = 1\n", "b = 2\n")
    repo.commit(
        {"edited.ipynb": first, "rerun.ipynb": first, "gone.ipynb": notebook("gone()\n" * 40)}
    )
    edited = notebook("a = 1\n", "b = 3\n", output="PRINTED")
    new = notebook("c = 4\nd = 5", output="PRINTED", indent=None, as_list=False)
    rerun = notebook("a = 1\n", "b = 2\n", output="PRINTED")
    repo.write({"edited.ipynb": edited, "rerun.ipynb": rerun, "new.ipynb": new, "gone.ipynb": None})

    line = edited.splitlines().index('    "b = 3\\n"') + 1
    want = {"edited.ipynb": [(line, line)], "rerun.ipynb": "no cell changed"}
    texts = shown(await check(want | {"new.ipynb": LINE, "gone.ipynb": LINE}, **made(repo, scope)))
    assert " a = 1\n # %% [code]\n-b = 2\n+b = 3\n" in texts["edited.ipynb"]
    assert "c = 4\nd = 5\n" in texts["new.ipynb"]
    assert "-gone()\n" in texts["gone.ipynb"]
    assert "PRINTED" not in "".join(texts.values())


@pytest.mark.parametrize("as_list", [True, False])
@pytest.mark.parametrize("indent", [1, 2, 4, "\t"])
async def test_a_diff_of_a_notebook_that_is_not_here(check, repo, indent, as_list):
    def saved(last, output):
        return notebook("a = 1\n", f"b = 2\n{last}", output=output, indent=indent, as_list=as_list)

    repo.commit({"edited.ipynb": saved("c = 3", "PRINTED ONCE"), "rerun.ipynb": saved("c = 3", "")})
    edited = saved("c = 4", "PRINTED")
    repo.write({"edited.ipynb": edited, "rerun.ipynb": saved("c = 3", "PRINTED")})
    diff = repo.git("diff")
    repo.write({"edited.ipynb": None, "rerun.ipynb": notebook("other\n")})

    (line,) = (at for at, text in enumerate(edited.splitlines(), 1) if "c = 4" in text)
    want = {"edited.ipynb": [(line, line)], "rerun.ipynb": "no cell changed"}
    text = shown(await check(want, diff=diff))["edited.ipynb"]
    assert [word in text for word in ("c = 3", "c = 4", "PRINTED")] == [True, True, False]


@pytest.mark.parametrize("scope", ["uncommitted", "diff"])
@pytest.mark.parametrize("text", ["{", "[]", '{"cells": [1]}', '{"cells": [{"cell_type": 1}]}'])
async def test_a_damaged_notebook_is_a_failure(check, repo, text, scope):
    repo.write({"a.ipynb": text})
    await check({"a.ipynb": "!not a valid notebook"}, **made(repo, scope))


@pytest.mark.parametrize("scope", SCOPES[1:])
async def test_a_generated_file_that_others_may_rely_on(check, repo, scope):
    gone = {"api_pb2.py": "BODY = 1\n", "wire.go": f"{GENERATED}BODY\n", "a.csv": POINTER.format(1)}
    repo.commit(gone | {".gitattributes": "*.csv filter=lfs\n", "old.min.js": "var BODY\n"})
    repo.git("mv", "old.min.js", "new.min.js")
    repo.write(dict.fromkeys(gone))
    texts = shown(await check(dict.fromkeys([*gone, "new.min.js"], LINE), **made(repo, scope)))
    assert all("deletes this file" in texts[path] for path in gone)
    assert 'renames this file from "old.min.js"' in texts["new.min.js"]
    assert "BODY" not in "".join(texts.values())


@pytest.mark.parametrize("scope", SCOPES[1:])
@posix_only("modes")
async def test_a_binary_that_others_may_rely_on(check, repo, project, scope):
    repo.commit({"old.wasm": b"\0asm\1", "tool": b"\0\1\2", "edited.png": b"\0\3"})
    repo.git("mv", "old.wasm", "new.wasm")
    repo.write({"edited.png": b"\0\4"})
    (project / "tool").chmod(0o755)
    want = {"new.wasm": LINE, "tool": LINE, "edited.png": "binary"}
    texts = shown(await check(want, **made(repo, scope)))
    assert 'renames this file from "old.wasm"' in texts["new.wasm"]
    assert "executable" in texts["tool"]


@pytest.fixture
def library(repo, project, tmp_path):
    Repository(tmp_path / "library").commit({"lib.py": "x\n"})
    repo.git("-c", "protocol.file.allow=always", "submodule", "add", tmp_path / "library", "lib")
    repo.commit({})
    return Repository(project / "lib", init=False)


@every_scope
async def test_a_submodule_that_moved_on(check, repo, library, scope):
    library.commit({"lib.py": "y\n"})
    await check({"lib": OTHER}, **made(repo, scope))


async def test_an_edited_submodule(check, repo, library):
    library.write({"lib.py": "y\n"})
    await check({"lib": OTHER})
    await check({}, scope="staged")
    for form in ("short", "log"):
        await check({"lib": OTHER}, diff=repo.git("diff", f"--submodule={form}"))
    repo.commit({".parley.toml": "review.ignore = ['lib/']\n"})
    await check({"lib": "matches review.ignore"})
    repo.git("config", "submodule.lib.ignore", "dirty")
    await check({})


@posix_only("sh")
async def test_a_submodule_runs_no_filter_of_its_own(check, library, tmp_path):
    library.commit({".gitattributes": "* filter=own\n"})
    library.git("config", "filter.own.clean", f"touch {tmp_path / 'ran'}; cat")
    Repository(library.folder.parent, init=False).commit({})
    (tmp_path / "ran").unlink(missing_ok=True)
    library.write({"lib.py": "y\n"})
    await check({"lib": OTHER})
    assert not (tmp_path / "ran").exists()


async def test_a_worktree_inside_the_checkout_is_no_change(check, repo):
    repo.git("worktree", "add", "trees/other")
    await check({})


async def test_a_staged_edit_that_the_disk_has_undone(check, repo, project):
    original = (project / "ledger.py").read_text()
    repo.stage({"ledger.py": EDITED, "new.py": "x\n"})
    repo.write({"ledger.py": original, "new.py": None})
    await check({"ledger.py": [(5, 5)], "new.py": LINE})


async def test_a_diff_in_the_middle_of_a_merge(check, repo):
    repo.commit({"b.py": "b\n"})
    repo.git("switch", "-c", "work")
    repo.commit({"ledger.py": "ours\n"})
    repo.git("switch", "main")
    repo.commit({"ledger.py": "theirs\n"})
    repo.git("merge", "work", check=False)
    repo.write({"b.py": "B\n"})
    combined = "!the diff is the combined diff of a merge, which --commit reviews"
    await check({"b.py": LINE, "ledger.py": combined}, diff=repo.git("diff"))
    await check({"ledger.py": "!has a merge conflict"}, diff=repo.git("diff", "--cached"))


async def test_a_diff_that_deletes_an_ignored_file(check, repo):
    repo.commit({"local.py": "PRIVATE\n"})
    repo.commit({".gitignore": "local.py\n"})
    repo.commit({"local.py": None})
    review_input = await check({"local.py": LINE}, diff=repo.git("show"))
    assert "PRIVATE" not in shown(review_input)["local.py"]


async def test_a_diff_that_is_cut_off(check, repo):
    repo.stage({"a.py": "a\n", "z z.py": "y\nz\n"})
    want = {"a.py": LINE, "z z.py": "!the diff is damaged (Hunk is shorter than expected)"}
    await check(want, diff=repo.git("diff", "--cached").removesuffix("+z\n"))


async def test_a_damaged_project_file_keeps_back_only_its_own_folder(check, repo):
    repo.commit({"a/.parley.toml": "allowed_agents = 3\n", "b/.parley.toml": b"\xff"})
    repo.stage({"a/x.py": "a\n", "b/x.py": "b\n", "c.py": "c\n"})
    want = {f"{name}/x.py": f"!{name}/.parley.toml is not a valid project file" for name in "ab"}
    await check(want | {"c.py": LINE}, scope="staged")


@pytest.mark.parametrize(("in_git", "paths"), [(True, []), (True, ["."]), (False, ["."])])
async def test_ignored_files_do_not_count_towards_the_limit(
    check, project, monkeypatch, in_git, paths
):
    monkeypatch.setattr(loader, "MAX_FILES", 3)
    repo = Repository(project, init=in_git)
    data = {f"data/{number}.txt": "x\n" for number in range(5)}
    repo.write(data)
    with pytest.raises(UsageError, match="limit of 3 files"):
        await check({}, *paths)
    repo.write({".parley.toml": "review.ignore = ['data/']\n"})
    want = dict.fromkeys(data, "matches review.ignore")
    await check(want | {".parley.toml": LINE, "ledger.py": [(1, 10)]}, *paths)
