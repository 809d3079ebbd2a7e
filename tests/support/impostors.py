"""Scripted executables that stand where the built-in agents would be installed."""

import json
import shlex
from pathlib import Path

from parley.adapters.registry import BUILT_IN
from tests.support.platforms import install_script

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
        install_script(self.folder / program, SOURCE)

    def list_models(self, *models):
        """Make opencode a program that only lists these, with the line ends of Windows."""
        lines = "".join(f"{model}\r\n" for model in models).encode()
        code = f"import sys\nif sys.argv[1] == 'models': sys.stdout.buffer.write({lines})"
        install_script(self.folder / "opencode", code)

    def remove(self, *programs):
        for program in programs:
            (self.folder / program).unlink()
            (self.folder / f"{program}.cmd").unlink(missing_ok=True)

    @property
    def calls(self):
        """Each has argv, prompt, cwd, env and pid. The prompt is None on a terminal."""
        return [json.loads(line) for line in self._log.read_text().split("\n")[:-1]]

    @property
    def received(self):
        return [(shlex.join(call["argv"]), call["prompt"]) for call in self.calls]
