"""Kimi Code, over the Agent Client Protocol."""

from parley.adapters.base import Spec
from parley.adapters.description import Cli, Launch, npm, option, project_preface
from parley.adapters.environment import Env
from parley.adapters.routing import ANY, Mode, Routing
from parley.adapters.transports.acp import Acp

_ROUTING = Routing(
    headless=Mode(
        "--prompt --stdin",
        options={
            "output_format": {
                "json": "--output-format stream-json",
                "stream-json": "--output-format stream-json",
            },
            "yolo": "",  # this mode never asks, and refuses the flag
        },
    ),
    # Its --yolo still asks about what it finds risky.
    interactive=Mode(
        prompt=None, options={"permission_mode": {"plan": "--plan"}, "yolo": "--auto"}
    ),
    options={
        "model": "--model {}",
        "persona": "--agent {}",
        "resume_id": {"latest": "--continue", ANY: "--session {}"},
    },
)


def launch(spec: Spec, env: Env) -> Launch:
    return Launch([*option("--model", spec.model), "acp"], preface=project_preface(spec))


CLI = Cli(
    name="kimi",
    title="Kimi",
    vendor="moonshot",
    program="kimi",
    aliases=("k", "moonshot", "kimi-code"),
    launch=launch,
    connect=Acp(),
    help_args=("--help",),
    routing=_ROUTING,
    setup=npm(
        "@moonshot-ai/kimi-code", "https://moonshotai.github.io/kimi-code", ("kimi", "upgrade")
    ),
    shim="kimiy",
    login="Run `kimi login`.",
)
