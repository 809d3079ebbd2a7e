import os
from pathlib import Path

import pytest

from tests.support.packs import PACK, TARGETS, lay, snapshot
from tests.support.terminal import Terminal


def test_dry_run_and_check_write_nothing_and_check_fails_on_drift(project, parley):
    before = snapshot(lay(project, PACK))
    assert "+++ b/AGENTS.md\n" in parley("convert", "--dry-run").stdout
    assert "create AGENTS.md" in parley("convert", "--check", status=1).stdout
    assert snapshot(project) == before
    assert "model: not expressible" in parley("convert").stdout
    assert "Nothing to change" in parley("convert", "--check").stdout


def test_targets_come_from_the_command_then_the_settings_then_all(project, parley):
    lay(project, PACK | {".parley.toml": '[convert]\nto = ["kimi"]'})
    assert parley.json("convert")["targets"] == ["kimi"]
    assert parley.json("convert", "qwen", "--to", "codex,gemini")["targets"] == [
        "gemini",
        "codex",
        "qwen",
    ]
    assert parley.json("convert", "--from", "claude", "--to", "all")["targets"] == list(TARGETS)


def test_a_target_is_removed_once_the_settings_no_longer_name_it(project, parley):
    lay(project, PACK | {".parley.toml": '[convert]\nto = ["gemini", "kimi"]'})
    parley("convert")
    assert "Take it out of" in parley("convert", "--remove", "gemini", status=2).stderr
    before = snapshot(lay(project, {".parley.toml": '[convert]\nto = ["kimi"]'}))
    shown = parley("convert", "--remove", "gemini", "--dry-run").stdout
    assert "--- a/GEMINI.md\n+++ /dev/null\n" in shown
    assert snapshot(project) == before
    assert "remove GEMINI.md" in parley("convert", "--remove", "gemini").stdout
    assert not (project / ".gemini").exists()


def test_a_removal_that_cannot_be_done_as_meant_changes_nothing(project, parley):
    lay(project, PACK)
    parley("convert", "gemini", "qwen")
    before = snapshot(project)
    assert "with commas" in parley("convert", "--remove", "gemini", "qwen", status=2).stderr
    assert snapshot(project) == before
    before = snapshot(lay(project, {".mcp.json": "{"}))
    assert "unreadable" in parley("convert", "--remove", "gemini", status=2).stderr
    assert snapshot(project) == before


def test_no_target_comes_back_after_the_last_is_removed(project, parley):
    lay(project, PACK)
    parley("convert", "gemini")
    parley("convert", "--remove", "gemini")
    before = snapshot(project)
    parley("convert", "--check")
    assert parley.json("convert")["targets"] == []
    assert snapshot(project) == before
    assert parley.json("convert", "qwen")["targets"] == ["qwen"]


def test_a_terminal_offers_the_installed_agents_once(project, home, parley):
    programs = Path(os.environ["PARLEY_AGENT_PATH"])
    for name in ("codex", "qwen"):
        lay(programs, {name: "#!/bin/sh\n"}).joinpath(name).chmod(0o755)
    with Terminal(lay(project, PACK), "convert") as terminal:
        terminal.shows("Convert for [codex,qwen]")
        terminal.child.sendline("vim")
        terminal.shows("'vim' is not one of them")
        terminal.child.sendline("")
        assert terminal.exit_status() == 0
    assert not (project / "GEMINI.md").exists()
    with Terminal(project, "convert") as terminal:
        terminal.shows("Nothing to change")
    assert parley.json("convert", "--check")["targets"] == ["codex", "qwen"]


def test_a_warning_names_only_the_targets_that_it_is_true_of(project, parley):
    lay(project, {".claude/settings.json": '{"permissions": {"deny": ["Bash(rm *)", "Read(a)"]}}'})
    lines = parley("convert", "gemini", "codex", "qwen", "--permissions").stdout.splitlines()
    lost = "not expressible, so it does not restrict there"
    assert f"warning: permission deny Bash(rm *): {lost} (gemini)" in lines
    assert f"warning: permission deny Read(a): {lost} (gemini, codex)" in lines


def test_a_dead_reference_fails_but_the_files_are_written(project, parley):
    lay(project, PACK | {"CLAUDE.md": "Hi \x1b[2J.\nRun /db:migrat."})
    line = "CLAUDE.md:2:6: error: There is no command /db:migrat. Did you mean /db:migrate?"
    assert line in parley("check", status=1).stdout
    assert "\x1b" not in parley("convert", "--dry-run", status=1).stdout
    assert line in parley("convert", status=1).stdout
    assert (project / "AGENTS.md").exists()


@pytest.mark.parametrize(
    ("files", "arguments", "words"),
    [
        ({"GEMINI.md": "Hi."}, [], "Try --from gemini"),
        (PACK, ["--to", "vim"], "Choose from"),
        (PACK, ["--to", "claude"], "claude is the source"),
        (PACK, ["--from", "vim"], "not a source"),
    ],
)
def test_bad_usage(project, parley, files, arguments, words):
    lay(project, files)
    assert words in parley("convert", *arguments, status=2).stderr
