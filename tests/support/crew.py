"""A real crew daemon, and a scripted agent to play its personas."""

import json
import os
import subprocess
import sys
from pathlib import Path

import httpx
import pytest
import tomlkit

from parley.core.errors import ParleyError, UsageError
from parley.crew import requests
from parley.crew.errors import ConflictError
from tests.support.command import PARLEY, wait_until

PROGRAM = Path(__file__).with_name("crew_agent.py")


def say(text):
    return "say", text


def tool(name, /, **arguments):
    return "tool", name, arguments


def todos(*texts):
    """A text that ends in a full stop is done."""
    return tool("set_todos", todos=[{"text": t, "done": t.endswith(".")} for t in texts])


def run(command):
    """Asks for permission, and really runs it if that is given."""
    return "run", command


def read(path):
    return "read", path


def write(path, text, pause=None):
    """Asks for permission, and replaces the whole file if that is given."""
    return "change", "edit", [path], text, pause


def gate(name):
    """Waits there until `Cast.open`."""
    return "gate", name


def set_config(**values):
    """Merge settings into the user's config."""
    file = Path(os.environ["PARLEY_HOME"]) / "config.toml"
    file.parent.mkdir(exist_ok=True)
    config = tomlkit.parse(file.read_bytes() if file.exists() else "").unwrap()
    for key, value in values.items():
        config[key] = config.get(key, {}) | value if isinstance(value, dict) else value
    (draft := file.with_suffix(".new")).write_bytes(tomlkit.dumps(config).encode())
    draft.replace(file)


class Cast:
    """The user's default agent. `cast.on("lead", "Fix it", say("Done."))` adds a rule."""

    def __init__(self, folder):
        self._folder, self._rules = folder, []
        folder.mkdir()
        self._save()
        command = [sys.executable, "-I", "-S", str(PROGRAM), str(folder)]
        actor = {"command": command, "protocol": "acp", "read_only": True}
        set_config(default_agent="actor", agents={"actor": actor}, crew={"pause": 0})

    def on(self, persona, when, *steps):
        """Both are regular expressions; `when` is sought in what is new in the prompt."""
        self._rules.append((persona, when, steps))
        self._save()

    def open(self, name):
        (self._folder / f"{name}.open").touch()

    def notes(self, event, **wanted):
        """What it has done. The event is began, ended, tool, change or waiting."""
        file = self._folder / "notes"
        notes = map(json.loads, file.read_text().split("\n")[:-1] if file.exists() else [])
        return [n for n in notes if (wanted | {"event": event}).items() <= n.items()]

    def reaches(self, name):
        return wait_until(lambda: self.notes("waiting", gate=name))[-1]

    def _save(self):
        (draft := self._folder / "rules.new").write_text(json.dumps(self._rules))
        draft.replace(self._folder / "rules.json")


class Daemon:
    """`daemon.Send(session=..., text=...)` carries out that request."""

    def __init__(self, folder, project, **variables):
        self.project, self.log, self._variables = project, folder / "crew.log", variables
        self._http = httpx.Client(verify=False, trust_env=False, timeout=60)

    def start(self, port=0):
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(
                [*PARLEY, "crew", "up", "--port", str(port)],
                env=os.environ | self._variables,
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
            )
        with self.process.stdout as output:
            said = output.readline()
        assert said, self.log.read_text()
        self.console = said.split()[-1]
        self.url, self.token = self.console.split("/#token=")
        return self

    def kill(self):
        self.process.kill()
        self.process.wait()

    __enter__ = start

    def __exit__(self, *_):
        self.kill()
        self._http.close()
        assert "Traceback" not in self.log.read_text(), self.log.read_text()

    def __getattr__(self, name):
        kind = getattr(requests, name)

        def perform(**fields):
            headers = {"Authorization": f"Bearer {self.token}"}
            response = self._http.post(f"{self.url}/api/{name}", json=fields, headers=headers)
            if response.status_code == 409:
                raise ConflictError(**response.json())
            if response.is_error:
                raise (UsageError if response.is_client_error else ParleyError)(**response.json())
            return kind.returns().model_validate_json(response.content)

        return perform

    def task(self, text, persona="lead", **fields):
        return self.Start(task=text, persona=persona, folder=str(self.project), **fields).id

    def reaches(self, session, state):
        """Its transcript, once it is in that state."""
        try:
            return wait_until(
                lambda: (t := self.Show(session=session)).session.state == state and t
            )
        except AssertionError:
            pytest.fail(f"It never became {state}: {self.Show(session=session)}")

    def asked(self):
        """The first open question or approval, once there is one."""
        return wait_until(lambda: self.Inbox().asks)[0]

    def messages(self, session):
        entries = self.Show(session=session).entries
        return [(e.sender.partition("#")[0], e.why, e.text) for e in entries if e.kind == "message"]
