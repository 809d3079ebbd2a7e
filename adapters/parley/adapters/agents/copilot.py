"""GitHub Copilot CLI, over the Agent Client Protocol."""

from parley.adapters.base import Spec
from parley.adapters.description import Cli, Launch, npm, option, project_preface
from parley.adapters.environment import Env
from parley.adapters.routing import ANY, Mode, Routing
from parley.adapters.transports.acp import Acp

_ROUTING = Routing(
    headless=Mode(
        options={
            "output_format": {"json": "--output-format json", "stream-json": "--output-format json"}
        }
    ),
    interactive=Mode(prompt="--interactive={}"),
    options={
        "model": "--model {}",
        "effort": "--reasoning-effort {}",
        "persona": "--agent {}",
        "permission_mode": {"plan": "--plan", "acceptEdits": "--allow-tool=write"},
        "session_id": "--session-id {}",
        "resume_id": {"latest": "--continue", ANY: "--resume={}"},
        "yolo": "--yolo",
    },
)


def launch(spec: Spec, env: Env) -> Launch:
    args = ["--acp", "--available-tools=view,grep,glob", *option("--model", spec.model)]
    return Launch(args, preface=project_preface(spec))


CLI = Cli(
    name="copilot",
    title="Copilot",
    vendor="github",
    program="copilot",
    aliases=("cp", "github-copilot"),
    launch=launch,
    connect=Acp(),
    help_args=("--help",),
    routing=_ROUTING,
    setup=npm("@github/copilot", "https://github.com/github/copilot-cli", ("copilot", "update")),
    shim="copiloty",
    login="Run `copilot login`.",
)
