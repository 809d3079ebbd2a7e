"""goose, over the Agent Client Protocol."""

import re

from parley.adapters.base import InstallInstructions, Spec
from parley.adapters.cli_description import CliDescription, ProgramLaunch, project_preface
from parley.adapters.environment import Env
from parley.adapters.json_values import Json, object_at
from parley.adapters.routing import ANY, RoutingMode, RoutingTable
from parley.adapters.transports.acp import Acp

# goose reports these errors as a single piece of reply text, and then ends the turn as usual.
_ERROR_TEXT = (
    r"Ran into this error[^:]{0,40}: (.*?)\.*(?:\n\nPlease (?:retry|try again).*)?"
    r"|(.*?)\s*(?:Please|, then) resend your message to (?:continue|try again)\."
    r"|I've reached the maximum number of actions.*"
)
_LOGIN = "Run `goose configure`."
# It has no tool that reads a file, and no sandbox for the commands that would.
_READING = "To read a file, run `cat FILE`, with nothing added. Other commands are refused.\n\n"
# One name, with nothing in it that a shell would expand.
_CAT = r"""cat (?!-)(?:([\w./+,@:-]+)|"(?!-)([^"$`\\!%\n]+)"|'(?!-)([^'"&|<>^%\n]+)')"""
_ROUTING = RoutingTable(
    headless=RoutingMode(
        "run --instructions -",
        options={"output_format": "--output-format {}"},
        asks="if configured",
    ),
    interactive=RoutingMode("session"),
    opening=RoutingMode("run --interactive", prompt="--text={}"),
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


def launch(spec: Spec, env: Env) -> ProgramLaunch:
    """Return the arguments and variables that start goose so that it asks before it acts."""
    variables = {"GOOSE_MODE": "smart_approve"}  # by default it never asks
    if spec.model:
        variables["GOOSE_MODEL"] = spec.model
    return ProgramLaunch(["acp"], variables, preface=project_preface(spec) + _READING)


def normalize_call(call: Json) -> Json:
    """Fill in a tool call's kind and location, which goose omits, from its title and arguments."""
    tool = str(call.get("title")).partition(" · ")[0]
    given = object_at(call, "rawInput")
    match tool, given:
        case "shell", {"command": str(line)} if cat := re.fullmatch(_CAT, line):
            return call | {"kind": "read", "locations": [{"path": cat[1] or cat[2] or cat[3]}]}
        case "write" | "edit", {"path": str(path)} if not path.startswith("~"):
            return call | {"kind": "edit", "locations": [{"path": path}]}
    return call


CLI = CliDescription(
    name="goose",
    title="goose",
    vendor="goose",
    program="goose",
    aliases=("go",),
    launch=launch,
    connect=Acp(normalize_call=normalize_call, error_text=_ERROR_TEXT),
    can_edit=True,
    takes_effort=False,
    help_args=("acp", "--help"),
    routing=_ROUTING,
    setup=InstallInstructions(
        "https://github.com/aaif-goose/goose",
        "curl -fsSL https://github.com/aaif-goose/goose/releases/download/stable/download_cli.sh"
        " | bash",
        ("goose", "update"),
    ),
    shim="goosey",
    login=_LOGIN,
    refusals={"Configuration value not found": _LOGIN},
)
