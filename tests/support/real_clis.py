"""The real programs that `.ci/install-tools` puts in .tools, and their settings for a mock."""

import contextlib
import json
import os
import re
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
    "copilot": "agents/node_modules/.bin/copilot",
    "opencode": "agents/node_modules/opencode-linux-*/bin/opencode",
    "qwen": "agents/node_modules/.bin/qwen",
    "kimi": "agents/node_modules/.bin/kimi",
    "aider": "runtimes/bin/aider",
    "goose": "goose/node_modules/@aaif/goose-binary-*/bin/goose",
    "agent-node": "runtimes/bin/node",
    "llama-server": "runtimes/bin/llama-server",
    "tiny-model": "runtimes/tiny.gguf",
}
NAMES = ("claude", "codex", "gemini")
# Releases of these from three months before the pinned ones.
PLACES |= {f"old-{name}": f"old-{PLACES[name]}" for name in NAMES}
EVERY_NAME = (*NAMES, "copilot", "opencode", "qwen", "kimi", "aider")
SETTINGS = {
    "claude": ".claude/settings.json",
    "codex": ".codex/config.toml",
    "gemini": ".gemini/settings.json",
    "copilot": ".copilot/config.json",
    "opencode": ".config/opencode/opencode.json",
    "qwen": ".qwen/settings.json",
    "kimi": ".kimi-code/config.toml",
    "aider": ".aider.conf.yml",  # JSON is YAML
}


def tool(name):
    """Where a test tool is installed. Skips the test if it is not."""
    return min(TOOLS.glob(PLACES[name]), default=None) or pytest.skip(
        f"{name} is not in .tools: run .ci/install-tools"
    )


def pinned(name):
    """The version of an agent CLI that the tests run."""
    folder = TOOLS.parent / ".ci/agents"
    packages = json.loads((folder / "package.json").read_text())["dependencies"]
    packages |= json.loads((folder / "goose/package.json").read_text())["dependencies"]
    packages |= re.findall(r"(\S+)==(\S+)", (folder / "requirements.txt").read_text())
    return next((version for package, version in packages.items() if name in package), None)


def _variables(name, url):
    openai = {"OPENAI_API_KEY": "dummy-openai-key"}
    return {
        "claude": {
            "ANTHROPIC_BASE_URL": url,
            "ANTHROPIC_API_KEY": "dummy-anthropic-key",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        },
        "codex": {"MOCK_API_KEY": "dummy-openai-key"},
        "gemini": {"GOOGLE_GEMINI_BASE_URL": url, "GEMINI_API_KEY": "dummy-google-key"},
        "copilot": {
            "COPILOT_PROVIDER_BASE_URL": f"{url}/v1",
            "COPILOT_MODEL": "m1",
            "COPILOT_OFFLINE": "true",
            "XDG_CACHE_HOME": str(TOOLS / "cache"),  # or it unpacks itself for each test
        },
        "opencode": {"OPENCODE_DISABLE_AUTOUPDATE": "1", "OPENCODE_DISABLE_MODELS_FETCH": "1"},
        "qwen": {"OPENAI_BASE_URL": f"{url}/v1", "OPENAI_MODEL": "m1", **openai},
        "kimi": {
            "KIMI_MODEL_PROVIDER_TYPE": "openai",
            "KIMI_MODEL_BASE_URL": f"{url}/v1",
            "KIMI_MODEL_API_KEY": "dummy-moonshot-key",
            "KIMI_MODEL_NAME": "m1",
            "KIMI_DISABLE_TELEMETRY": "1",
        },
        "aider": {
            "OPENAI_API_BASE": f"{url}/v1",
            "AIDER_CHECK_UPDATE": "false",
            "AIDER_ANALYTICS": "false",
            "AIDER_SHOW_MODEL_WARNINGS": "false",
            "AIDER_SHOW_RELEASE_NOTES": "false",
            "BROWSER": "true",
            "LITELLM_LOCAL_MODEL_COST_MAP": "True",
            **openai,
        },
        "goose": {
            "GOOSE_PROVIDER": "openai",
            "GOOSE_MODEL": "m1",
            "OPENAI_HOST": url,
            "GOOSE_DISABLE_KEYRING": "1",
            "GOOSE_DISABLE_SESSION_NAMING": "true",  # or it asks the model for a title
            "GOOSE_TELEMETRY_OFF": "1",
            **openai,
        },
    }[name]


def _settings(name, url):
    api = f"{url}/v1"
    reasoner = {"reasoning": True, "variants": {"low": {"reasoningEffort": "low"}}}
    return {
        "codex": {
            "model": "gpt-5.5",
            "model_provider": "mock",
            "model_providers": {
                "mock": {"name": "mock", "base_url": api, "env_key": "MOCK_API_KEY"}
            },
            "check_for_update_on_startup": False,
            "analytics": {"enabled": False},
        },
        "gemini": {
            "model": {"name": "gemini-2.5-pro"},  # or it first asks a model which model to use
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "privacy": {"usageStatisticsEnabled": False},
            "general": {"enableAutoUpdate": False},
        },
        "opencode": {
            "model": "mock/m1",
            "agent": {"title": {"disable": True}},
            "provider": {
                "mock": {
                    "npm": "@ai-sdk/openai-compatible",
                    "options": {"baseURL": api, "apiKey": "dummy"},
                    "models": {"m1": {}, "m2": reasoner},
                }
            },
        },
        "kimi": {
            "providers": {"mock": {"type": "kimi", "base_url": api, "api_key": "dummy"}},
            "models": {
                "m2": {
                    "provider": "mock",
                    "model": "m2",
                    "max_context_size": 200_000,
                    "capabilities": ["thinking"],
                }
            },
        },
        "aider": {"model": "openai/m1"},
    }.get(name)


class RealAgents:
    """Claude Code, Codex and Gemini CLI in a scratch home, set up to use the model at `url`."""

    def __init__(self, home, url, setenv, old=False):
        self.home = home
        self.old = old
        self.env = {}
        self._url = url
        self._setenv = setenv
        (home / "bin" / "node").symlink_to(tool("agent-node"))
        (home / "tmp").mkdir(exist_ok=True)
        self.set(PATH=f"{home / 'bin'}{os.pathsep}{os.environ['PATH']}", TMPDIR=str(home / "tmp"))
        for name in NAMES:
            self.add(name)

    def add(self, name):
        """Install another of EVERY_NAME, or goose."""
        if not (self.home / "bin" / name).exists():
            (self.home / "bin" / name).symlink_to(tool(f"old-{name}" if self.old else name))
            self.set(**_variables(name, self._url))
            if settings := _settings(name, self._url):
                self.configure(name, **settings)

    def configure(self, name, **settings):
        """Set top-level keys in one agent's user settings."""
        path = self.home / SETTINGS[name]
        syntax = tomlkit if path.suffix == ".toml" else json
        before = syntax.loads(path.read_text()) if path.exists() else {}
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(syntax.dumps({**before, **settings}))

    def alive(self):
        return alive(self.home)

    def set(self, **variables):
        self.env |= variables
        for name, value in variables.items():
            self._setenv(name, value)


def alive(home):
    """The command lines of the processes that Parley started in this home, and theirs."""
    return list(started(home).values())


def started(home):
    """The same, by process id. One that is only asked for its version does not count."""
    found = {}
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error):
            env = process.environ()
            if env.get("HOME") == str(home) and "PARLEY_DEPTH" in env:
                found[process.pid] = process.cmdline()
    return {pid: argv for pid, argv in found.items() if argv and "--version" not in argv}


def read_call(name, path):
    """The tool call with which a model reads a file through one of the CLIs."""
    return {
        "claude": ("Read", {"file_path": str(path)}),
        "codex": ("exec_command", {"cmd": f'cat "{path}"'}),
        "gemini": ("read_file", {"file_path": str(path)}),
        "copilot": ("view", {"path": str(path)}),
        "opencode": ("read", {"filePath": str(path)}),
        "qwen": ("read_file", {"file_path": str(path)}),
        "goose": ("shell", {"command": f'cat "{path}"'}),
    }.get(name, ("Read", {"path": str(path)}))


def write_call(name, path):
    patch = f"*** Begin Patch\n*** Add File: {path}\n+x\n*** End Patch"
    return {
        "claude": ("Write", {"file_path": str(path), "content": "x"}),
        "codex": ("apply_patch", patch),
        "copilot": ("create", {"path": str(path), "file_text": "x"}),
        "opencode": ("write", {"filePath": str(path), "content": "x"}),
        "goose": ("write", {"path": str(path), "content": "x"}),
        "kimi": ("Write", {"path": str(path), "content": "x"}),
    }.get(name, ("write_file", {"file_path": str(path), "content": "x"}))


def mcp_call(name, server, tool, arguments):
    """The tool call with which a model uses a tool of an MCP server."""
    form = {"codex": "mcp__{}/{}", "gemini": "mcp_{}_{}", "copilot": "{}-{}", "opencode": "{}_{}"}
    return (form.get(name, "mcp__{}__{}").format(server, tool), arguments)


def shell_call(name, command, folder=None):
    """Under supervision, give the `folder`: Gemini needs it, and Codex then asks."""
    if name == "codex" and folder:
        escalated = {"sandbox_permissions": "require_escalated", "justification": "It must."}
        return ("exec_command", {"cmd": command, **escalated})
    if name == "gemini" and folder:
        return ("run_shell_command", {"command": command, "dir_path": str(folder)})
    if name == "codex":
        return ("exec_command", {"cmd": command})
    if name == "goose":
        return ("shell", {"command": command})
    tool = {"claude": "Bash", "kimi": "Bash", "copilot": "bash", "opencode": "bash"}
    described = {} if name == "kimi" else {"description": "Runs."}
    return (tool.get(name, "run_shell_command"), {"command": command, **described})
