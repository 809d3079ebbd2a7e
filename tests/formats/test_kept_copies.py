"""The copies of a project that are kept for later runs."""

import shutil
from pathlib import Path

from parley.engine.files import copy_cache
from parley.engine.files.copy_sync import Copy

HERE = Path(__file__).parent


def test_version_1_is_taken_and_brought_up_to_date(home, project, tmp_path, monkeypatch):
    store = shutil.copytree(HERE / "kept-copies/v1", home / "parley/kept-copies-v1")
    monkeypatch.setattr(copy_cache, "_key", lambda root: "project")
    folder = tmp_path / "copy"
    copy = Copy(folder, "disk", copy_cache.take(project, "disk", folder))
    assert (list(copy.records), list(store.iterdir())) == (["a.txt"], [])

    (project / "a.txt").write_text("new")
    copy.match_disk(project, ["a.txt"], {})
    assert (folder / "a.txt").read_text() == "new"
