"""opencode, over the Agent Client Protocol."""

import json

from parley.adapters.base import Spec
from parley.adapters.description import Cli, Launch, Listing, npm, project_preface
from parley.adapters.environment import Env
from parley.adapters.routing import ANY, Mode, Routing
from parley.adapters.transports.acp import Acp

_ROUTING = Routing(
    headless=Mode(
        "run",
        options={
            "effort": "--variant {}",
            "output_format": {"json": "--format json", "stream-json": "--format json"},
        },
    ),
    interactive=Mode(prompt="--prompt={}"),
    options={
        "model": "--model {}",
        "persona": "--agent {}",
        "resume_id": {"latest": "--continue", ANY: "--session {}"},
        "yolo": "--auto",
    },
    provider_in_model=True,
)


def launch(spec: Spec, env: Env) -> Launch:
    config = {"permission": {"*": "ask"}} | ({"model": spec.model} if spec.model else {})
    variables = {"OPENCODE_CONFIG_CONTENT": json.dumps(config)}
    return Launch(["acp"], variables, preface=project_preface(spec))


CLI = Cli(
    name="opencode",
    title="opencode",
    vendor="opencode",
    program="opencode",
    aliases=("oc", "open-code"),
    launch=launch,
    connect=Acp(),
    help_args=("acp", "--help"),
    routing=_ROUTING,
    setup=npm("opencode-ai", "https://opencode.ai/docs", ("opencode", "upgrade")),
    shim="opencodey",
    shim_is_headless=True,  # its interactive form takes a folder, and no command after --auto
    listing=Listing(("models",), r"^(\S+/\S+)$"),
    login="Run `opencode auth login`.",
)
