"""Each way of installing runs the main job, away from the checkout."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.editor import editor_on, span
from tests.support.samples import LEAK, findings

ROOT = Path(__file__).parents[2]
# Read before the `home` fixture empties it: installers need their proxy, index and cache settings.
INSTALLER_ENVIRONMENT = dict(os.environ)


def run(*command, cwd, **variables):
    environment = INSTALLER_ENVIRONMENT | variables
    done = subprocess.run(
        command, cwd=cwd, env=environment, capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done


@pytest.fixture
def uv():
    own = shutil.which("uv", path=ROOT / ".tools" / "uv" / "bin")
    return own or shutil.which("uv") or pytest.skip("uv is not installed: run scripts/bootstrap.py")


@pytest.fixture
def clone(tmp_path):
    """A repository that holds the working tree as it is now."""
    clone = tmp_path / "clone"
    listing = run("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT)
    for name in listing.stdout.split("\0"):
        if (ROOT / name).is_file():
            (clone / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, clone / name)
    git = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.com"]
    for step in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "--no-verify", "-m", "All"]):
        subprocess.run([*git, *step], cwd=clone, check=True, capture_output=True)
    return clone


@pytest.mark.parametrize("source", ["wheel", "git"])
async def test_an_installed_parley_reviews_a_selection(
    source, uv, clone, tmp_path, project, agents
):
    if source == "wheel":
        run(uv, "build", "--out-dir", tmp_path / "dist", cwd=clone)  # by way of the sdist
        (package,) = (tmp_path / "dist").glob("*.whl")
    else:
        package = f"git+{clone.as_uri()}"
    places = {"UV_TOOL_DIR": str(tmp_path / "tools"), "UV_TOOL_BIN_DIR": str(tmp_path / "bin")}
    run(uv, "tool", "install", "--python", sys.executable, package, cwd=tmp_path, **places)
    shutil.rmtree(clone)

    agents.add("ann", findings(LEAK))
    async with editor_on(project, command=[str(tmp_path / "bin" / "parley")]) as editor:
        uri = editor.open(project / "ledger.py")
        await editor.choose(uri, span(3, 0, 6, 0), "Review with the panel")
        await editor.shows(uri, (4, 1))
    fused = subprocess.check_output(
        [tmp_path / "bin" / "parley", "fuse", "Why?", "--format", "json"],
        cwd=project,
        stdin=subprocess.DEVNULL,
    )
    assert json.loads(fused)["status"] == "complete"


def test_the_readmes_first_command_works_in_a_fresh_clone(clone):
    readme = (clone / "README.md").read_text().splitlines()
    _, *command = next(line for line in readme if line.startswith("python3 ")).split("#")[0].split()
    isolation = {name: os.environ[name] for name in ("PARLEY_HOME", "PARLEY_AGENT_PATH")}
    done = run(sys.executable, *command, cwd=clone, **isolation)

    assert "No agent is ready, so only static analysers ran: ruff, mypy." in done.stderr
    assert "examples/inventory.py:23: error:" in done.stdout
    assert "2 votes: mypy, ruff" in done.stdout
