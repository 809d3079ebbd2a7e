"""opencode, through `opencode run`.

It runs the plugins in its working folder whatever it is told, so it starts in one of Parley's.
Its ACP mode would stream, but opens a port with no password and counts only a turn's last request.
"""

import json
from collections.abc import AsyncGenerator, AsyncIterator

from parley.adapters import confining, read_rules
from parley.adapters.base import AgentEvent, ReadEnded, Spec, ToolUse, Usage
from parley.adapters.description import (
    PROVIDER_KEYS,
    Account,
    Cli,
    Launch,
    Listing,
    first_set,
    metered,
    neutral_folder,
    npm,
    option,
    project_preface,
    read_settings,
)
from parley.adapters.environment import Env
from parley.adapters.failures import TurnError
from parley.adapters.homes import home_of
from parley.adapters.routing import ANY, Mode, Routing
from parley.adapters.transports.channel import Alarms, Json, amount, notice, number, table
from parley.adapters.transports.lines import LineProtocol
from parley.adapters.transports.session import NewPart

_RUN = (
    *("run", "--format", "json", "--agent", "parley"),
    *("--title", "Parley"),  # or it asks the model for one
    *("--print-logs", "--log-level", "ERROR"),  # only its log tells of retries
)
_LIMITED = r'error\.error="\w+: ([^"\n]*(?:rate.?limit|usage limit|quota|too many requests)[^"\n]*)'
_ALARMS: Alarms = {f"(?i){_LIMITED}": "rate_limited"}
_ROUTING = Routing(
    headless=Mode(
        "run",
        options={
            "effort": "--variant {}",
            "output_format": {"json": "--format json", "stream-json": "--format json"},
        },
        asks="if configured",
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
    assert spec.policy
    permission: Json = {"*": "deny", "grep": "allow", "glob": "allow"}
    permission |= confining.opencode_permissions(spec, spec.policy)
    config = {
        "agent": {"parley": {"mode": "primary", "permission": permission}},
        "formatter": False,
        "lsp": False,
        "share": "disabled",
        "snapshot": False,
    }
    # It puts a file in place of {file:...} anywhere in this text, and a folder can have that name.
    content = json.dumps(config).replace("{file:", r"\u007bfile:").replace("{env:", r"\u007benv:")
    return Launch(
        [*_RUN, *option("--model", spec.model), *option("--variant", spec.effort)],
        env={
            "OPENCODE_CONFIG_CONTENT": content,
            "OPENCODE_DB": ":memory:",
            "OPENCODE_DISABLE_AUTOUPDATE": "1",
            "OPENCODE_DISABLE_PROJECT_CONFIG": "1",
        },
        cwd=neutral_folder("opencode"),
        preface=project_preface(spec),
    )


def account(env: Env) -> Account:
    """With nothing set up it would use a free hosted model, which nobody chose to send code to."""
    home = home_of("opencode", env)
    if read_settings(home.login):
        return Account()
    if key := first_set(env, PROVIDER_KEYS):
        return Account(billing=metered(key))
    files = [file for file in home.folder.glob("opencode.json*") if file.is_file()]
    return Account("OPENCODE_CONFIG" in env or any(b'"model' in f.read_bytes() for f in files))


async def read_turn(events: AsyncIterator[Json]) -> AsyncGenerator[AgentEvent]:
    usage = Usage(cost_usd=0)
    async for event in events:
        if logged := notice(event):
            yield logged
        match event:
            case {"type": "text", "part": {"text": str(text)}}:
                yield NewPart(text)
            case {"type": "tool_use", "part": {"tool": str(tool)} as part}:
                given = table(part, "state", "input")
                subject = given.get("filePath") or given.get("pattern") or ""
                yield ToolUse(f"{tool.capitalize()} {subject}")
                if tool in ("read", "grep", "glob"):
                    path = str(given.get("filePath") or given.get("path") or "")
                    yield ReadEnded(str(table(part, "state").get("error") or ""), path)
            case {"type": "error", "error": dict(error)}:
                data = table(error, "data")
                status = f" (status {data['statusCode']})" if "statusCode" in data else ""
                raise TurnError(f"{data.get('message') or error.get('name')}{status}")
            case {"type": "step_finish", "part": {"reason": reason} as step}:
                _count(usage, step)
                if reason not in ("tool-calls", "unknown"):
                    yield usage
                    if reason != "stop":
                        raise TurnError(f"it stopped early ({reason})", "crashed")
                    return


def _count(usage: Usage, step: Json) -> None:
    tokens, cache = table(step, "tokens"), table(step, "tokens", "cache")
    usage.input_tokens += number(tokens, "input") + number(cache, "read") + number(cache, "write")
    usage.output_tokens += number(tokens, "output") + number(tokens, "reasoning")
    usage.cached_tokens += number(cache, "read")
    usage.cost_usd = (usage.cost_usd or 0) + (amount(step, "cost") or 0)


CLI = Cli(
    name="opencode",
    title="opencode",
    vendor="opencode",
    program="opencode",
    aliases=("oc", "open-code"),
    launch=launch,
    connect=LineProtocol(read_turn, alarms=_ALARMS),
    account=account,
    read_only=True,
    reach="folder",  # its search passes over its rules for single files
    read_rules=read_rules.opencode,
    help_args=("run", "--help"),
    routing=_ROUTING,
    setup=npm("opencode-ai", "https://opencode.ai/docs", ("opencode", "upgrade")),
    shim="opencodey",
    shim_is_headless=True,  # its interactive form takes a folder, and no command after --auto
    listing=Listing(("models",), r"^(\S+/\S+)$"),
    login="Run `opencode auth login`.",
)
