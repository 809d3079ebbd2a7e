"""Versions that are known to fail or to lose a guard are refused, and no others."""

import json
import re
from pathlib import Path

import pytest

from parley.adapters.base import Supervision, ToolServer
from parley.adapters.registry import BUILT_IN
from parley.adapters.running import versions
from parley.engine.requests import AskRequest
from tests.support.engine import carry_out
from tests.support.impostors import SOURCE
from tests.support.platforms import install_script, posix_only
from tests.support.turns import failure, load, text_of, turn


@pytest.fixture
def install(impostors, home, monkeypatch):
    """Install a program that is `version`. The file returned grows each time it is asked."""
    asked = home / "asked"
    asked.touch()
    noting = f"import sys\nif '--version' in sys.argv: open({str(asked)!r}, 'a').write('x')\n"

    def install(name, version, file=None):
        monkeypatch.setenv("IMPOSTOR_VERSION", version)
        install_script(file or home / "bin" / name, noting + SOURCE)
        return asked

    return install


@pytest.mark.parametrize(
    ("name", "version", "access", "command"),
    [
        ("claude", "2.1.221 (Claude Code)", "edit", "claude update"),
        ("claude", "2.1.168 (Claude Code)", "read", "claude update"),
        ("codex", "codex-cli 0.142.5", "read", "codex update"),
        ("codex", "codex-cli 0.99.0", "edit", "codex update"),
        ("gemini", "0.58.0", "read", "npm install -g @google/gemini-cli@latest"),
    ],
)
async def test_an_old_one_gets_no_prompt(name, version, access, command, install, impostors, home):
    install(name, version)
    error = await failure(load(name), home, access=access)
    assert error.kind == "too_old"
    assert command in error.remedy
    assert impostors.calls == []


@pytest.mark.parametrize(
    ("name", "version"),
    [
        ("claude", "2.1.221 (Claude Code)"),
        ("codex", "codex-cli 0.0.0"),  # built from source
        ("codex", "codex-cli 1.0.0-alpha.2"),
        ("gemini", "0.100.0"),
        ("gemini", "It does not say."),
    ],
)
async def test_any_other_reviews(name, version, install, home):
    install(name, version)
    assert text_of(await turn(load(name), home))
    assert load(name).status().state == "ready"


@pytest.mark.parametrize(("name", "version"), [("claude", "2.1.199"), ("codex", "0.149.1")])
async def test_one_that_can_review_may_be_too_old_for_a_crew(name, version, install, home):
    install(name, version)
    supervision = Supervision(ToolServer("crew", "http://127.0.0.1:1", "dummy"), approve=None)
    assert (await failure(load(name), home, supervision=supervision)).kind == "too_old"
    assert text_of(await turn(load(name), home))


async def test_an_old_default_agent_gives_up_its_seat(install, project):
    install("claude", "2.1.168")
    result = await carry_out(AskRequest(prompt="Why?"), project)
    assert [(a.agent, a.failure) for a in result.attempts] == [
        ("claude", "too_old"),
        ("codex", None),
    ]


def test_the_docs_give_each_minimum():
    page = (Path(__file__).parents[2] / "docs/logins.md").read_text("utf-8")
    minimums = [minimum.version for cli in BUILT_IN.values() for minimum in cli.minimums]
    assert re.findall(r"\| (\d+\.\d+\.\d+) \|", page) == minimums


async def test_the_program_is_asked_once_a_day(install, home, monkeypatch):
    asked = install("codex", "0.177.4")
    await turn(load("codex"), home)
    await turn(load("codex"), home)
    assert len(asked.read_text()) == 1
    monkeypatch.setattr(versions, "TRUSTED_SECONDS", -1)
    await turn(load("codex"), home)
    assert len(asked.read_text()) == 2


@posix_only("links")
async def test_one_from_npm_is_never_asked_and_is_off_the_panel_if_old(install, home):
    package = home / "node_modules" / BUILT_IN["gemini"].setup.package
    (package / "bundle").mkdir(parents=True)
    asked = install("gemini", "0.72.0", package / "bundle/gemini")
    (home / "bin/gemini").unlink()
    (home / "bin/gemini").symlink_to(package / "bundle/gemini")
    manifest = {"name": "@google/gemini-cli", "version": "0.72.0"}
    (package / "package.json").write_text(json.dumps(manifest))
    await turn(load("gemini"), home)
    assert asked.read_text() == ""

    (package / "package.json").write_text(json.dumps(manifest | {"version": "0.58.0"}))
    status = load("gemini").status()
    assert status.state == "broken"
    assert "npm install" in status.remedy


async def test_an_update_behind_a_shim_is_noticed(install, home, monkeypatch):
    install("codex", "0.142.5")
    status = await load("codex").diagnose()
    assert (status.state, status.version) == ("broken", "0.142.5")
    assert load("codex").status().state == "broken"
    monkeypatch.setenv("IMPOSTOR_VERSION", "0.177.4")
    assert text_of(await turn(load("codex"), home))
    assert load("codex").status().state == "ready"


@pytest.mark.parametrize("text", ["", "[", '{"version": 2}', '{"version": 1, "said": 5}'])
async def test_a_cache_that_cannot_be_read_is_made_anew(text, install, home):
    install("codex", "0.142.5")
    await failure(load("codex"), home)
    [file] = (home / "parley/agents/cache").iterdir()
    file.write_text(text)
    assert (await failure(load("codex"), home)).kind == "too_old"
