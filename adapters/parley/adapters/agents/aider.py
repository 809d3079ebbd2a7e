"""aider, which prints only text: a banner, the reply, then what it cost."""

import os

from parley.adapters.base import Setup, Spec
from parley.adapters.description import Cli, Launch, option, project_preface
from parley.adapters.environment import Env
from parley.adapters.routing import Mode, Routing
from parley.adapters.transports.plain import Plain

_ROUTING = Routing(
    # Not on stdin: there it reads the end of input as a yes to each of its questions.
    headless=Mode(prompt="--message-file {file}"),
    interactive=Mode(prompt=None),
    options={
        "model": "--model {}",
        "effort": "--reasoning-effort {}",
        "permission_mode": {"plan": "--chat-mode ask"},
        "resume_id": {"latest": "--restore-chat-history"},
        "yolo": "--yes-always",
    },
    provider_in_model=True,
)


def launch(spec: Spec, env: Env) -> Launch:
    args = [
        *("--message-file", "/dev/stdin", "--chat-mode", "ask", "--no-git", "--no-pretty"),
        *("--no-check-update", "--no-analytics", "--no-show-model-warnings"),
        *("--no-show-release-notes", "--no-fancy-input", "--no-detect-urls"),
        *("--chat-history-file", os.devnull, "--input-history-file", os.devnull),
        *option("--model", spec.model),
    ]
    return Launch(args, preface=project_preface(spec))


CLI = Cli(
    name="aider",
    title="aider",
    vendor="aider",
    program="aider",
    aliases=("a", "ai"),
    launch=launch,
    connect=Plain(),
    help_args=("--help",),
    routing=_ROUTING,
    setup=Setup(
        "https://aider.chat/docs/install.html",
        "curl -LsSf https://aider.chat/install.sh | sh",
        ("aider", "--upgrade"),
    ),
    shim="aidery",
    login="Set your provider's API key, as https://aider.chat/docs/llms.html describes.",
)
