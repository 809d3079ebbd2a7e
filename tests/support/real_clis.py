"""The real programs that `.ci/install-tools` puts in .tools, and their settings for a mock."""

import contextlib
import json
import os
from pathlib import Path

import psutil
import pytest
import tomlkit

TOOLS = Path(__file__).parents[2] / ".tools"
PLACES = {
    "node": "conda/bin/node",
    "nvim": "conda/bin/nvim",
    "claude": "agents/node_modules/@anthropic-ai/claude-code-*/claude",
    "codex": "agents/node_modules/.bin/codex",
    "gemini": "agents/node_modules/.bin/gemini",
}
NAMES = ("claude", "codex", "gemini")
SETTINGS = {
    "claude": ".claude/settings.json",
    "codex": ".codex/config.toml",
    "gemini": ".gemini/settings.json",
}


def tool(name):
    """Where a test tool is installed. Skips the test if it is not."""
    return min(TOOLS.glob(PLACES[name]), default=None) or pytest.skip(
        f"{name} is not in .tools: run .ci/install-tools"
    )


class RealAgents:
    """Claude Code, Codex and Gemini CLI in a scratch home, set up to use the model at `url`."""

    def __init__(self, home, url):
        self.home = home
        for name in (*NAMES, "node"):
            (home / "bin" / name).symlink_to(tool(name))
        (home / "tmp").mkdir(exist_ok=True)
        self.env = {
            "PATH": f"{home / 'bin'}{os.pathsep}{os.environ['PATH']}",
            "TMPDIR": str(home / "tmp"),
            "ANTHROPIC_BASE_URL": url,
            "ANTHROPIC_API_KEY": "dummy-anthropic-key",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "MOCK_API_KEY": "dummy-openai-key",
            "GOOGLE_GEMINI_BASE_URL": url,
            "GEMINI_API_KEY": "dummy-google-key",
        }
        provider = {"name": "mock", "base_url": f"{url}/v1", "env_key": "MOCK_API_KEY"}
        self.configure(
            "codex",
            model="gpt-5.5",
            model_provider="mock",
            model_providers={"mock": provider},
            check_for_update_on_startup=False,
            analytics={"enabled": False},
        )
        self.configure(
            "gemini",
            model={"name": "gemini-2.5-pro"},  # or it first asks a model which model to use
            security={"auth": {"selectedType": "gemini-api-key"}},
            privacy={"usageStatisticsEnabled": False},
            general={"enableAutoUpdate": False},
        )

    def configure(self, name, **settings):
        """Set top-level keys in one agent's user settings."""
        path = self.home / SETTINGS[name]
        syntax = tomlkit if path.suffix == ".toml" else json
        before = syntax.loads(path.read_text()) if path.exists() else {}
        path.parent.mkdir(exist_ok=True)
        path.write_text(syntax.dumps({**before, **settings}))

    def alive(self):
        """The command lines of the processes that Parley started in this home, and theirs."""
        found = []
        for process in psutil.process_iter():
            with contextlib.suppress(psutil.Error):
                env = process.environ()
                if env.get("HOME") == str(self.home) and "PARLEY_DEPTH" in env:
                    found.append(process.cmdline())
        return found


def read_call(name, path):
    """The tool call with which a model reads a file through one of the CLIs."""
    return {
        "claude": ("Read", {"file_path": str(path)}),
        "codex": ("exec_command", {"cmd": f'cat "{path}"'}),
        "gemini": ("read_file", {"file_path": str(path)}),
    }[name]
