"""Scripted agents: real processes, registered as a user would register their own."""

import contextlib
import json
import sys
from pathlib import Path

import psutil
import tomlkit

from tests.support.samples import LEAK, LEAK_REWORDED

PROGRAM = Path(__file__).with_name("scripted_agent.py")
SAME = object()


class Agents:
    def __init__(self, home):
        self.config = home / "parley" / "config.toml"
        self._root = home / "scripted"

    def add(self, name, reply="An answer.", judge=SAME, gate=False, fault=None, turns=(), **review):
        """Register an agent, or change what it does from its next prompt on.

        reply: text, or a list of pieces. The gate and the fault come after the first piece.
        judge: the reply to a prompt that holds "You are the judge". None crashes on it.
        gate:  answer only after `release`.
        turns: the reply to each prompt in order; the last repeats, and one in pieces is gated.
        fault: hang, crash, silent, flood, split, 401 or 429.

        In a review it does as the prompt says, and leaves out what it is told not to repeat:
        same:     lists of messages that it knows to mean the same.
        stubborn: repeat them all the same.
        groups:   the reply to a grouping call, in place of the right one. None crashes on it.
        restated: the reply when it is asked to restate, in place of `reply`.
        """
        folder = self._root / name
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "released").unlink(missing_ok=True)
        script = {
            "reply": reply,
            "judge": reply if judge is SAME else judge,
            "gate": gate,
            "turns": turns,
            "fault": fault and str(fault),
            "same": [[LEAK["message"], LEAK_REWORDED["message"]]],
            **review,
        }
        (folder / "script.json").write_text(json.dumps(script))
        self.config.parent.mkdir(exist_ok=True)
        self.config.touch()
        config = tomlkit.parse(self.config.read_bytes())
        agents = config.setdefault("agents", tomlkit.table(is_super_table=True))
        agents.setdefault(name, {})["command"] = self.command(name)
        self.config.write_bytes(tomlkit.dumps(config).encode())

    def command(self, name):
        return [sys.executable, "-I", "-S", str(PROGRAM), str(self._root / name)]

    def release(self, name):
        (self._root / name / "released").touch()

    def prompts(self, name):
        return _notes(self._root / name / "prompts")

    def groupings(self, name):
        """The prompts of its grouping calls, which `prompts` leaves out, and each one's effort."""
        return _notes(self._root / name / "groupings")

    def started(self, name):
        """How many times it was started, whether or not a prompt followed."""
        return len(_notes(self._root / name / "starts"))

    def alive(self):
        """The process ids of scripted agents, and of their children, that are still running."""
        pids = [pid for path in self._root.glob("*/pids") for pid in _notes(path)]
        return [pid for pid in pids if self._is_ours(pid)]

    def _is_ours(self, pid):
        with contextlib.suppress(psutil.Error):
            return any(str(self._root) in word for word in psutil.Process(pid).cmdline())
        return False


def _notes(path):
    whole_lines = path.read_text().split("\n")[:-1] if path.exists() else []
    return [json.loads(line) for line in whole_lines]
