"""`default`, `list`, `models`, `shims`, `install` and `update`."""

import json
import os
import subprocess
import sys

import pytest

from parley.adapters.registry import BUILT_IN
from tests.support.command import Command, configure
from tests.support.platforms import posix_only
from tests.support.terminal import Terminal


def test_saving_defaults_keeps_the_rest_of_the_config(parley, home):
    configure("# mine\n[panels]\nfast = ['cl']  # cheap")
    file = home / "parley" / "config.toml"
    for line, shown in [
        ("default oc -m m --provider p", "harness=opencode provider=p model=m yolo=false"),
        ("use --yolo -m n", "harness=opencode provider=p model=n yolo=true"),
        ("default co@high", "harness=codex effort=high yolo=true"),
        ("default --no-yolo", "harness=codex effort=high yolo=false"),
    ]:
        assert parley(*line.split()).stdout.split() == shown.split()
    saved = file.read_text()
    assert "# mine\n" in saved
    assert "[panels]\nfast = ['cl']  # cheap" in saved
    assert "Did you mean claude?" in parley("default", "clade", status=2).stderr
    assert file.read_text() == saved
    assert parley("default", "--path").stdout == f"{file}\n"
    assert parley.json("default", "--path") == {"path": str(file)}


@pytest.mark.parametrize("line", ["install all --dry-run", "shims install --dry-run"])
def test_json_is_never_asked_for_in_vain(parley, line):
    assert "Only the list" in parley(*line.split(), "--format", "json", status=2).stderr


def test_a_change_to_pars_default_is_saved_in_parleys_config(parley, home, monkeypatch):
    (pars := home / "pars").write_text(text := "harness=opencode\nprovider=p\nmodel=m\n")
    monkeypatch.setenv("PAR_DEFAULT_FILE", str(pars))
    parley("default", "-m", "n")
    assert pars.read_text() == text
    pars.unlink()
    assert parley("current").stdout == "harness=opencode\nprovider=p\nmodel=n\nyolo=false\n"


def test_a_default_that_is_overridden_says_so(parley, monkeypatch):
    monkeypatch.setenv("PARLEY_YOLO", "1")
    assert "overrides yolo" in parley("default", "--no-yolo").stderr
    assert parley.json("current")["yolo"] is True


def test_a_default_repairs_one_that_names_no_agent(parley):
    configure("default_agent = 'gone'")
    assert "harness=gemini" in parley("default", "g").stdout


def test_list_includes_the_users_own(parley, agents):
    agents.add("mine")
    assert {*BUILT_IN, "mine"} <= set(parley("ls").stdout.splitlines())


def test_models_are_asked_of_the_agent(parley, impostors):
    impostors.list_models("a/b", "c/d")
    assert parley("models", "oc").stdout == "a/b\nc/d\n"
    assert "opus" in parley.json("models", "cl")
    assert "lists no models" in parley("models", "goose").stderr


@posix_only("sh")
def test_shims_leave_other_files_alone(parley, home, project, impostors, monkeypatch):
    folder = home / "my shims"
    monkeypatch.setenv("PAR_SHIM_DIR", str(folder))
    assert "Would write" in parley("shims", "install", "--dry-run").stdout
    assert not folder.exists()
    parley("shims", "install")
    assert not (folder / "par").exists()

    (folder / "par").write_text("a paragraph formatter")
    (folder / "codexy").unlink()
    (folder / "codexy").symlink_to("nowhere")
    assert parley("shims", "install", "--par", status=1).stderr.count("Kept") == 2
    assert (folder / "par").read_text() == "a paragraph formatter"
    assert (folder / "codexy").is_symlink()

    (folder / "par").unlink()
    (folder / "codexy").unlink()
    parley("shims", "install", "--par")
    configure("default_agent = 'claude:opus'")
    (project / "typer.py").write_text("raise SystemExit('the project ran')")
    for argv in (["par", "-p", "a  b"], ["claudey", "--model", "x", "-p", "$HOME"]):
        subprocess.run([folder / argv[0], *argv[1:]], cwd=project, input=b"piped", check=True)
    subprocess.run([folder / "opencodey", "go on"], cwd=project, input=b"", check=True)
    assert impostors.received == [
        ("claude -p --model opus", "piped\n\na  b"),
        ("claude --dangerously-skip-permissions --model x -p '$HOME'", "piped"),
        ("opencode run --auto 'go on'", ""),
    ]


@pytest.fixture
def npm(impostors):
    """Codex is missing, and the npm that would install it is scripted."""
    impostors.remove("codex")
    impostors.add("npm")
    return impostors


@pytest.mark.parametrize(("answer", "runs"), [("y", True), ("", False)])
def test_install_shows_the_command_and_asks(project, home, npm, answer, runs):
    with Terminal(project, "install", "co") as terminal:
        terminal.shows("npm install -g @openai/codex@latest", "Run it?")
        assert npm.calls == []
        terminal.child.sendline(answer)
        assert terminal.exit_status() == 0
    expected = (["npm", "install", "-g", "@openai/codex@latest"], str(home))
    assert [(call["argv"], call["cwd"]) for call in npm.calls] == [expected] * runs


def test_install_without_a_terminal_needs_a_yes(parley, npm, monkeypatch):
    assert "Add --yes" in parley("install", "codex", stdin="y\n", status=2).stderr
    assert "@openai/codex" in parley("install", "--dry-run", "all").stdout
    assert "is installed" in parley("install", "claude", "--yes").stdout
    assert npm.calls == []
    monkeypatch.setenv("IMPOSTOR_STATUS", "7")
    assert "failed with status 7" in parley("install", "all", "--yes", status=1).stderr


@posix_only("sh")
def test_a_failed_download_is_a_failed_install(parley, home, monkeypatch):
    (home / "bin" / "curl").write_text("#!/bin/sh\nexit 22")
    (home / "bin" / "curl").chmod(0o700)
    monkeypatch.setenv("PATH", str(home / "bin"), prepend=":")
    assert "status 22" in parley("install", "aider", "--yes", status=1).stderr


def test_update_runs_the_installed_agents_own_command(parley, npm):
    parley("upgrade", "cl", "--yes")
    assert "parley install co" in parley("update", "co", "--yes", status=1).stderr
    assert npm.received == [("claude update", "")]


@pytest.mark.parametrize(
    ("installer", "origin", "command"),
    [
        (
            "uv",
            {"url": "file:///a%20b", "dir_info": {"editable": True}},
            f"git -C '{os.sep}a b' pull",
        ),
        ("uv", {"url": "file:///clone", "dir_info": {}}, "parley-lsp file:///clone"),
        (
            "pip",
            {"url": "https://example.com/p", "vcs_info": {"vcs": "git", "requested_revision": "v"}},
            f"{sys.executable} -m pip install --upgrade git+https://example.com/p@v",
        ),
        ("pip", {}, "does not record where it came from"),
    ],
)
def test_parley_is_updated_from_its_source(project, installer, origin, command):
    found_first = project / "parley_lsp-1.dist-info"
    found_first.mkdir()
    (found_first / "METADATA").write_text("Name: parley-lsp\nVersion: 1\n")
    (found_first / "INSTALLER").write_text(installer)
    (found_first / "direct_url.json").write_text(json.dumps(origin))
    done = Command(project)("update", "--dry-run", status=0 if origin else 1)
    assert command in done.stdout + done.stderr
