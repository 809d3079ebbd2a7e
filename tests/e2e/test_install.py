"""Each way of installing gives a Parley that works, away from the checkout."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from zipfile import ZipFile

import httpx
import pytest

from tests.support.command import wait_until
from tests.support.crew import say
from tests.support.editor import editor_on, span
from tests.support.samples import LEAK, findings

pytestmark = pytest.mark.slow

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


@pytest.fixture
def install(uv, tmp_path):
    """Runs a `uv tool install` line in a shell, and returns the command that it installed."""
    variables = {
        "PATH": f"{Path(uv).parent}{os.pathsep}{os.environ['PATH']}",
        "UV_PYTHON": sys.executable,
        "UV_TOOL_DIR": str(tmp_path / "tools"),
        "UV_TOOL_BIN_DIR": str(tmp_path / "bin"),
    }

    def install(line):
        run("sh", "-c", line, cwd=tmp_path, **variables)
        return str(tmp_path / "bin" / "parley")

    return install


def printed(*command):
    return subprocess.check_output(command, stdin=subprocess.DEVNULL, text=True)


def advice(*command):
    """The line that a command gives for the extra that it lacks."""
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 2, done.stderr
    return re.fullmatch(r"parley: This needs .*`(.*)`\.\n", done.stderr)[1]


async def test_the_wheel_is_whole_and_reviews_a_selection(
    uv, install, clone, tmp_path, project, agents, monkeypatch
):
    run(uv, "build", "--out-dir", tmp_path / "dist", cwd=clone)  # by way of the sdist
    (wheel,) = (tmp_path / "dist").glob("*.whl")
    with ZipFile(wheel) as archive:
        packed = {name for name in archive.namelist() if ".dist-info/" not in name}
    sources = (file.relative_to(clone) for file in clone.glob("*/parley/**/*") if file.is_file())
    assert packed == {"/".join(file.parts[1:]) for file in sources}

    parley = install(f"uv tool install {shlex.quote(str(wheel))}")
    shutil.rmtree(clone)
    wheel.unlink()
    assert advice(parley, "hub", "rooms") == "uv tool install '.[hub]'"

    agents.add("ann", findings(LEAK))
    async with editor_on(project, command=[parley]) as editor:
        uri = editor.open(project / "ledger.py")
        await editor.choose(uri, span(3, 0, 6, 0), "Review with the panel")
        await editor.shows(uri, (4, 1))
    monkeypatch.chdir(project)
    assert json.loads(printed(parley, "fuse", "Why?", "--format", "json"))["status"] == "complete"


def test_an_install_from_git_gains_each_extra_by_its_own_advice(
    install, clone, project, cast, monkeypatch
):
    monkeypatch.chdir(project)
    parley = install(f"uv tool install git+{clone.as_uri()}")
    install(advice(parley, "crew", "up", "--port", "0"))
    install(advice(parley, "hub", "start", "--port", "0"))
    shutil.rmtree(clone)

    cast.on("lead", "Greet", say("Hello from the crew."))
    printed(parley, "crew", "up", "--detach", "--port", "0")
    try:
        session = printed(parley, "crew", "start", "Greet me.").strip()
        wait_until(lambda: "Hello from the crew." in printed(parley, "crew", "show", session))
        console = printed(parley, "crew", "console").strip()
        assert "main.js" in httpx.get(console, trust_env=False).text
    finally:
        printed(parley, "crew", "down")

    with subprocess.Popen([parley, "hub", "start", "--port", "0"], stdout=subprocess.PIPE) as hub:
        try:
            url = hub.stdout.readline().decode().split()[-1]
            assert "Parley hub" in httpx.get(url.replace("ws", "http", 1), trust_env=False).text
            monkeypatch.setenv("PARLEY_HUB", url)
            assert printed(parley, "share", "--context", "Hello").startswith("parley1_")
        finally:
            hub.terminate()


def test_the_readmes_first_command_works_in_a_fresh_clone(clone):
    readme = (clone / "README.md").read_text().splitlines()
    _, *command = next(line for line in readme if line.startswith("python3 ")).split("#")[0].split()
    isolation = {name: os.environ[name] for name in ("PARLEY_HOME", "PARLEY_AGENT_PATH")}
    done = run(sys.executable, *command, cwd=clone, **isolation)

    assert "No agent is ready, so only static analysers ran: ruff, mypy." in done.stderr
    assert "examples/inventory.py:23: error:" in done.stdout
    assert "2 votes: mypy, ruff" in done.stdout
