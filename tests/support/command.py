"""Running `parley` as a user does."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

PARLEY = [sys.executable, "-m", "parley.cli"]


class Command:
    def __init__(self, folder):
        self.folder = folder

    def __call__(self, *args, status=0, stdin=""):
        done = self._run([*map(str, args)], stdin.encode() if isinstance(stdin, str) else stdin)
        done.stdout, done.stderr = _text(done.stdout), _text(done.stderr)
        assert "Traceback" not in done.stderr, done.stderr
        assert done.returncode == status, done.stdout + done.stderr
        return done

    def _run(self, args, stdin):
        argv = [*PARLEY, *args]
        return subprocess.run(argv, cwd=self.folder, input=stdin, capture_output=True, check=False)

    def json(self, *args, **options):
        return json.loads(self(*args, "--format", "json", **options).stdout)

    def start(self, *args, stdin=subprocess.DEVNULL):
        return subprocess.Popen(
            [*PARLEY, *map(str, args)],
            cwd=self.folder,
            stdin=stdin,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            encoding="utf-8",
        )


def _text(output):
    return output.decode().replace(os.linesep, "\n")


def configure(text):
    """Put top-level settings in front of the user's config."""
    file = Path(os.environ["PARLEY_HOME"]) / "config.toml"
    file.parent.mkdir(exist_ok=True)
    file.write_bytes(f"{text}\n".encode() + (file.read_bytes() if file.exists() else b""))


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.02)
    return value
