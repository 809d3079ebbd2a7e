"""An agent's session as its hooks see it."""

import json
from typing import NamedTuple


class Heard(NamedTuple):
    message: str  # by the user
    reason: str  # by the agent


class HookedSession:
    def __init__(self, parley, home, agent="codex", name="one"):
        self._parley = parley
        self._agent = agent
        self._name = name
        self.folder = parley.folder
        self.transcript = home / f"{name}.jsonl"
        self.transcript.touch()

    def event(self, **fields):
        known = {"session_id": self._name, "transcript_path": str(self.transcript)}
        return json.dumps({**known, "cwd": str(self.folder), **fields})

    def start(self, prompt="Go on."):
        return self._call("start", self.event(prompt=prompt))

    def end(self, status=0):
        return self._call("end", self.event(stop_hook_active=False), status)

    def edit(self, repo, files):
        repo.write(files)
        with self.transcript.open("a") as log:
            log.writelines(json.dumps({"edit": str(repo.folder / name)}) + "\n" for name in files)

    def _call(self, moment, event, status=0):
        done = self._parley("hook", "turn", "v1", moment, self._agent, stdin=event, status=status)
        said = json.loads(done.stdout)
        assert ("reason" in said) == (said.get("decision") == "block")
        return Heard(said.get("systemMessage", ""), said.get("reason", done.stderr))
