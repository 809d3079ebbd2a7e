"""scripts/reference.py, run from a copy so that it writes into a scratch folder."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

SCRIPT = Path(__file__).parents[1] / "scripts" / "reference.py"


def test_check_notices_a_stale_page_at_any_width_and_links_resolve(tmp_path, monkeypatch):
    def run(*arguments, columns):
        monkeypatch.setenv("COLUMNS", columns)
        argv = [sys.executable, script, *arguments]
        return subprocess.run(argv, capture_output=True, text=True, check=False)

    (tmp_path / "scripts").mkdir()
    script = shutil.copy(SCRIPT, tmp_path / "scripts")
    assert run(columns="200").returncode == 0
    assert run("--check", columns="40").returncode == 0

    folder = tmp_path / "docs" / "reference"
    pages = {file.name: file.read_text("utf-8") for file in folder.iterdir()}
    for name, text in pages.items():
        for target, anchor in re.findall(r"\]\(([\w.]*)#(\S+?)\)", text):
            assert f"# {anchor}\n" in pages[target or name].lower()

    (folder / "lsp.md").write_text(pages["lsp.md"].replace("parley.fuse", "parley.old"), "utf-8")
    stale = run("--check", columns="200")
    assert (stale.returncode, stale.stderr.split(". ")[0]) == (1, "Out of date: lsp.md")
