"""A prompt names files from the project's root, and so does a model that is given one."""

import os
import re
import shutil

import pytest

from parley.adapters.base import Spec, ToolUse
from parley.adapters.read_access.policy import ReadPolicy
from tests.support.mock_model import Script
from tests.support.real_clis import NAMES, read_call
from tests.support.turns import load, only, turn

pytestmark = [pytest.mark.sealed, pytest.mark.usefixtures("real_agents")]


def make_project(folder):
    for name in ("src/app.py", ".github/ci.yml", "setup.py"):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(f"{folder.name} has {name}\n")
    return folder


@pytest.mark.also_old
@pytest.mark.parametrize("name", NAMES)
async def test_a_relative_path_is_in_the_project(name, model, tmp_path):
    paths = ("src/app.py", ".github/ci.yml", "./setup.py")
    model.script = Script(calls=[read_call(name, path) for path in paths])
    await turn(load(name), make_project(tmp_path / "ours"))
    for path in paths:
        assert f"ours has {path.removeprefix('./')}" in model.requests[-1].text


async def test_gemini_reads_by_a_relative_path_only_what_it_may_and_as_it_is_now(model, tmp_path):
    folder = make_project(tmp_path / "ours")
    hidden = (folder / "local.txt", folder / "src/local.txt")
    for file in (*hidden, tmp_path / "outside.txt"):
        file.write_text("hidden-marker")
    (folder / "link.txt").symlink_to(tmp_path / "outside.txt")
    paths = ("setup.py", "setup.py", "local.txt", "src/local.txt", "link.txt")

    def script(request):
        (folder / "setup.py").write_text(f"version-{len(model.requests)}")
        return Script(calls=[read_call("gemini", path) for path in paths])

    model.script = script
    events = await turn(load("gemini"), folder, policy=ReadPolicy(folder, hidden=hidden))
    assert re.findall(r"version-\d|hidden-marker", model.requests[-1].text) == [
        "version-1",
        "version-2",
    ]
    assert {path for use in only(ToolUse, events) for path in use.reads} == {
        str(folder / "setup.py")
    }


async def test_gemini_edits_each_worktree_by_relative_paths(model, home, tmp_path):
    change = {"instruction": "Change it.", "old_string": "has", "new_string": "had"}
    model.script = Script(calls=[("replace", {"file_path": "src/app.py", **change})])
    for folder in map(make_project, (tmp_path / "first", tmp_path / "second")):
        await turn(load("gemini"), folder, access="edit")
        assert (folder / "src/app.py").read_text() == f"{folder.name} had src/app.py\n"
        shutil.rmtree(folder)
    assert len(list(home.glob(".gemini/parley/parley-*"))) == 1  # the first one's links are gone


async def test_no_copy_of_a_file_that_gemini_read_is_kept(model, home, tmp_path):
    folder = make_project(tmp_path / "ours")
    model.script = Script(calls=[read_call("gemini", "setup.py")])
    await turn(load("gemini"), folder)
    assert "ours has setup.py" in model.requests[-1].text
    (mirror,) = home.glob(".gemini/parley/parley-*")
    assert not (mirror / "setup.py").exists()

    (left_by_a_crash := mirror / "setup.py").write_text("old")
    os.utime(left_by_a_crash, (0, 0))
    async with load("gemini").open(Spec(folder)):
        assert not left_by_a_crash.exists()
    assert (folder / "setup.py").exists()
