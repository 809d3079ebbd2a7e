"""Qwen Code, over the Agent Client Protocol."""

from parley.adapters.base import Spec
from parley.adapters.description import Cli, Launch, npm, option, project_preface
from parley.adapters.environment import Env
from parley.adapters.routing import ANY, Mode, Routing
from parley.adapters.transports.acp import Acp

_ROUTING = Routing(
    headless=Mode(
        options={"output_format": "--output-format {}", "input_format": "--input-format {}"}
    ),
    interactive=Mode(prompt="--prompt-interactive={}"),
    options={
        "model": "--model {}",
        "provider": "--auth-type {}",
        "permission_mode": {
            "default": "--approval-mode default",
            "plan": "--approval-mode plan",
            "acceptEdits": "--approval-mode auto-edit",
        },
        "max_turns": "--max-session-turns {}",
        "session_id": "--session-id {}",
        "resume_id": {"latest": "--continue", ANY: "--resume {}"},
        "yolo": "--yolo",
    },
)


def launch(spec: Spec, env: Env) -> Launch:
    args = ["--acp", "--safe-mode", "--approval-mode", "default", *option("--model", spec.model)]
    return Launch(args, preface=project_preface(spec))


CLI = Cli(
    name="qwen",
    title="Qwen",
    vendor="alibaba",
    program="qwen",
    aliases=("q",),
    launch=launch,
    connect=Acp(),
    help_args=("--help",),
    routing=_ROUTING,
    setup=npm("@qwen-code/qwen-code", "https://github.com/QwenLM/qwen-code", ("qwen", "update")),
    shim="qweny",
    login="Run `qwen` and choose a provider with /auth.",
)
