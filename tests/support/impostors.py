"""Scripted executables that stand where the built-in agents would be installed."""

import json
import shlex
import sys
from pathlib import Path

from parley.adapters.registry import BUILT_IN

SOURCE = Path(__file__).with_name("impostor.py").read_text("utf-8")
LOGINS = ("ANTHROPIC_API_KEY", "CODEX_API_KEY", "GEMINI_API_KEY")


class Impostors:
    def __init__(self, home, monkeypatch):
        self.folder, self._log = home / "bin", home / "calls.jsonl"
        self._log.touch()
        monkeypatch.setenv("IMPOSTOR_LOG", str(self._log))
        for name in LOGINS:
            monkeypatch.setenv(name, "dummy")
        for cli in BUILT_IN.values():
            self.add(cli.program)

    def add(self, program):
        (self.folder / program).write_text(f"#!{sys.executable} -IS\n{SOURCE}", "utf-8")
        (self.folder / program).chmod(0o700)

    def list_models(self, *models):
        """Make opencode a program that only lists these."""
        lines = "".join(f"echo {model}\n" for model in models)
        (self.folder / "opencode").write_text(f'#!/bin/sh\n[ "$1" = models ] || exit\n{lines}')

    def remove(self, *programs):
        for program in programs:
            (self.folder / program).unlink()

    @property
    def calls(self):
        """Each has argv, prompt, cwd, env and pid. The prompt is None on a terminal."""
        return [json.loads(line) for line in self._log.read_text().split("\n")[:-1]]

    @property
    def received(self):
        return [(shlex.join(call["argv"]), call["prompt"]) for call in self.calls]
