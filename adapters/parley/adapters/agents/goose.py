"""goose, over the Agent Client Protocol."""

from parley.adapters.base import Setup, Spec
from parley.adapters.description import Cli, Launch, project_preface
from parley.adapters.environment import Env
from parley.adapters.routing import ANY, Mode, Routing
from parley.adapters.transports.acp import Acp

# It ends the turn as usual after these, each of which comes in one piece.
_ERROR_TEXT = (
    r"Ran into this error[^:]{0,40}: (.*?)\.*(?:\n\nPlease (?:retry|try again).*)?"
    r"|(.*?)\s*(?:Please|, then) resend your message to (?:continue|try again)\."
    r"|I've reached the maximum number of actions.*"
)
_ROUTING = Routing(
    headless=Mode(
        "run --instructions -",
        options={"output_format": "--output-format {}"},
        asks="if configured",
    ),
    interactive=Mode("session"),
    opening=Mode("run --interactive", prompt="--text={}"),
    options={
        "model": "GOOSE_MODEL={}",
        "provider": "GOOSE_PROVIDER={}",
        "persona": "--with-builtin {}",
        "permission_mode": "GOOSE_MODE={}",
        "max_turns": "--max-turns {}",
        "session_id": "--name {}",
        "resume_id": {"latest": "--resume", ANY: "--resume --session-id {}"},
        "yolo": "GOOSE_MODE=auto",
    },
)


def launch(spec: Spec, env: Env) -> Launch:
    variables = {"GOOSE_MODE": "smart_approve"}  # by default it never asks
    if spec.model:
        variables["GOOSE_MODEL"] = spec.model
    return Launch(["acp"], variables, preface=project_preface(spec))


CLI = Cli(
    name="goose",
    title="goose",
    vendor="goose",
    program="goose",
    aliases=("go",),
    launch=launch,
    connect=Acp(error_text=_ERROR_TEXT),
    can_edit=True,
    takes_effort=False,
    help_args=("acp", "--help"),
    routing=_ROUTING,
    setup=Setup(
        "https://github.com/aaif-goose/goose",
        "curl -fsSL https://github.com/aaif-goose/goose/releases/download/stable/download_cli.sh"
        " | bash",
        ("goose", "update"),
    ),
    shim="goosey",
    login="Run `goose configure`.",
)
