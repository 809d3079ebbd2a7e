"""opencode, through `opencode run`.

It runs the plugins in its working folder whatever it is told, so it starts in one of Parley's.
Its ACP mode would stream, but opens a port with no password and counts only a turn's last request.
"""

import json
import re
from collections.abc import AsyncGenerator, AsyncIterator, Iterator

from parley.adapters.base import AgentEvent, ReadResult, Retracted, Spec, Text, ToolUse, Usage
from parley.adapters.cli_description import (
    PROVIDER_KEYS,
    CliDescription,
    LoginInfo,
    ModelListing,
    ProgramLaunch,
    first_set_variable,
    metered,
    neutral_folder,
    npm_install,
    option,
    project_preface,
    read_settings,
)
from parley.adapters.environment import Env
from parley.adapters.failures import TurnError
from parley.adapters.homes import home_of
from parley.adapters.json_values import Json, int_at, number_at, object_at
from parley.adapters.read_access import agent_settings, read_rules
from parley.adapters.routing import ANY, RoutingMode, RoutingTable
from parley.adapters.transports.channel import LogPatterns, log_event
from parley.adapters.transports.lines import LineProtocol
from parley.adapters.transports.session import NewPart

_RUN = (
    *("run", "--format", "json", "--agent", "parley"),
    *("--title", "Parley"),  # or it asks the model for one
    *("--print-logs", "--log-level", "ERROR"),  # only its log shows retries
)
_LIMITED = r'error\.error="\w+: ([^"\n]*(?:rate.?limit|usage limit|quota|too many requests)[^"\n]*)'
_LOG_PATTERNS: LogPatterns = {f"(?i){_LIMITED}": "rate_limited"}
_ROUTING = RoutingTable(
    headless=RoutingMode(
        "run",
        options={
            "effort": "--variant {}",
            "output_format": {"json": "--format json", "stream-json": "--format json"},
        },
        asks="if configured",
    ),
    interactive=RoutingMode(prompt="--prompt={}"),
    options={
        "model": "--model {}",
        "persona": "--agent {}",
        "resume_id": {"latest": "--continue", ANY: "--session {}"},
        "yolo": "--auto",
    },
    provider_in_model=True,
)


def launch(spec: Spec, env: Env) -> ProgramLaunch:
    """Return the arguments and variables that start opencode with only its reading tools."""
    assert spec.policy
    permission: Json = {"*": "deny", "grep": "allow", "glob": "allow"}
    permission |= agent_settings.opencode_permissions(spec, spec.policy)
    config = {
        "agent": {"parley": {"mode": "primary", "permission": permission}},
        "formatter": False,
        "lsp": False,
        "share": "disabled",
        "snapshot": False,
    }
    # It puts a file in place of {file:...} anywhere in this text, and a folder can have that name.
    content = json.dumps(config).replace("{file:", r"\u007bfile:").replace("{env:", r"\u007benv:")
    return ProgramLaunch(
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


def account(env: Env) -> LoginInfo:
    """Tell whether the user has set up a provider for opencode.

    Without one it would use a free hosted model, to which nobody chose to send code.
    """
    home = home_of("opencode", env)
    if read_settings(home.login):
        return LoginInfo()
    if key := first_set_variable(env, PROVIDER_KEYS):
        return LoginInfo(billing=metered(key))
    files = [file for file in home.folder.glob("opencode.json*") if file.is_file()]
    return LoginInfo("OPENCODE_CONFIG" in env or any(b'"model' in f.read_bytes() for f in files))


class _Reply:
    """Builds a reply from a turn's events, and retracts the text that is abandoned.

    After an error opencode runs the step again. If a stream just breaks off, it shows the model the
    text so far in a new step, and the model may go on from there or start again.
    """

    def __init__(self) -> None:
        self._broken_off = ""  # what earlier steps left unfinished
        self._text = ""  # of this step

    def events(self, event: Json) -> Iterator[AgentEvent]:
        match event:
            case {"type": "step_start"} if self._text:
                self._text = ""
                yield Retracted()
                if self._broken_off:
                    yield NewPart(self._broken_off)
            case {"type": "text", "part": {"text": str(text)}} if text:
                goes_on = bool(self._broken_off) and not self._text
                if goes_on and _starts_again(self._broken_off, text):
                    self._broken_off = ""
                    yield Retracted()
                self._text += text
                yield Text(text) if goes_on else NewPart(text)
            case {"type": "step_finish", "part": {"reason": "unknown"}}:
                self._broken_off += self._text
                self._text = ""
            case {"type": "tool_use" | "step_finish"}:
                self._broken_off = self._text = ""


def _starts_again(broken_off: str, text: str) -> bool:
    """Whether `text` repeats the opening of what broke off, or opens a reply in mid-sentence."""
    is_mid_sentence = broken_off[-1].isalnum() and re.match(r"[A-Z][a-z' ]|```|#+ ", text)
    return bool(is_mid_sentence) or text.lstrip().startswith(broken_off.strip()[:12])


async def read_turn(events: AsyncIterator[Json]) -> AsyncGenerator[AgentEvent]:
    """Translate one turn's JSON events into `AgentEvent`s."""
    usage = Usage(cost_usd=0)
    reply = _Reply()
    async for event in events:
        if logged := log_event(event):
            yield logged
        for piece in reply.events(event):
            yield piece
        match event:
            case {"type": "tool_use", "part": {"tool": str(tool)} as part}:
                given = object_at(part, "state", "input")
                subject = given.get("filePath") or given.get("pattern") or ""
                yield ToolUse(f"{tool.capitalize()} {subject}")
                if tool in ("read", "grep", "glob"):
                    path = str(given.get("filePath") or given.get("path") or "")
                    yield ReadResult(str(object_at(part, "state").get("error") or ""), path)
            case {"type": "error", "error": dict(error)}:
                data = object_at(error, "data")
                status = f" (status {data['statusCode']})" if "statusCode" in data else ""
                raise TurnError(f"{data.get('message') or error.get('name')}{status}")
            case {"type": "step_finish", "part": {"reason": reason} as step}:
                _add_step_usage(usage, step)
                if reason not in ("tool-calls", "unknown"):
                    yield usage
                    if reason != "stop":
                        raise TurnError(f"it stopped early ({reason})", "crashed")
                    return


def _add_step_usage(usage: Usage, step: Json) -> None:
    tokens = object_at(step, "tokens")
    cache = object_at(step, "tokens", "cache")
    usage.input_tokens += int_at(tokens, "input") + int_at(cache, "read") + int_at(cache, "write")
    usage.output_tokens += int_at(tokens, "output") + int_at(tokens, "reasoning")
    usage.cached_tokens += int_at(cache, "read")
    usage.cost_usd = (usage.cost_usd or 0) + (number_at(step, "cost") or 0)


CLI = CliDescription(
    name="opencode",
    title="opencode",
    vendor="opencode",
    program="opencode",
    aliases=("oc", "open-code"),
    launch=launch,
    connect=LineProtocol(read_turn, log_patterns=_LOG_PATTERNS),
    account=account,
    read_only=True,
    reach="folder",  # its search passes over its rules for single files
    read_rules=read_rules.opencode,
    help_args=("run", "--help"),
    routing=_ROUTING,
    setup=npm_install("opencode-ai", "https://opencode.ai/docs", ("opencode", "upgrade")),
    shim="opencodey",
    shim_is_headless=True,  # its interactive form takes a folder, and no command after --auto
    listing=ModelListing(("models",), r"^(\S+/\S+)$"),
    login="Run `opencode auth login`.",
)
