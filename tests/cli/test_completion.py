"""Pressing Tab in a real bash."""

import shlex

import pexpect
import pytest

from tests.support.command import PARLEY, configure
from tests.support.platforms import posix_only

pytestmark = pytest.mark.slow

CASES = {
    "parley shi": "parley shims ",
    "parley --resu": "parley --resume-id ",
    "parley -h cod": "parley -h codex ",
    "parley -h cl:op": "parley -h cl:opus ",
    "parley ask --harness=claude:opus@xh": "parley ask --harness=claude:opus@xhigh ",
    "parley run --target gem": "parley run --target gemini ",
    "parley fuse --panel sec": "parley fuse --panel security ",
    "parley review --panel cl,gem": "parley review --panel cl,gemini ",
    "parley fuse --panel tri": "parley fuse --panel tri",
    "parley review led": "parley review ledger.py ",
    "parley shims ins": "parley shims install ",
}


@posix_only("pseudo-terminal")
def test_bash_completes_commands_targets_panels_and_files(home, project, monkeypatch):
    configure("[panels]\nsecurity = ['cl']")
    (project / ".parley.toml").write_text("[panels]\n'trick$(true)' = ['cl']")
    (home / "bin" / "parley").write_text(f'#!/bin/sh\nexec {shlex.join(PARLEY)} "$@"')
    (home / "bin" / "parley").chmod(0o700)
    (home / ".bashrc").write_text(
        'eval "$(parley completion bash)"\n'
        """bind -x '"\\C-t": echo "<<$READLINE_LINE>>"; READLINE_LINE='\nPS1=ready"""
    )
    monkeypatch.setenv("PATH", str(home / "bin"), prepend=":")
    arguments = ["--rcfile", str(home / ".bashrc")]
    with pexpect.spawn("bash", arguments, cwd=project, encoding="utf-8", timeout=60) as bash:
        completed = {}
        for typed in CASES:
            bash.expect("ready")
            bash.send(f"{typed}\t\x14")
            bash.expect("<<(.*?)>>")
            completed[typed] = bash.match[1]
    assert completed == CASES


@pytest.mark.parametrize("shell", ["zsh", "fish", "powershell"])
def test_another_shells_script_asks_parley(parley, monkeypatch, shell):
    assert f"complete_{shell}" in parley("completion", shell).stdout
    monkeypatch.setenv("_PARLEY_COMPLETE", f"complete_{shell}")
    monkeypatch.setenv("_TYPER_COMPLETE_ARGS", "parley -h ")
    monkeypatch.setenv("_TYPER_COMPLETE_FISH_ACTION", "get-args")
    assert "antigravity" in parley().stdout
