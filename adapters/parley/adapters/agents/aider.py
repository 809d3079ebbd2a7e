"""aider, in its ask mode. It prints only text: a banner, the reply, then what it cost.

It has no tools to read with, and obeys the config in its working folder. So it starts in one of
Parley's, and sees nothing but the prompt.
"""

import os
import re
import sys
from collections.abc import AsyncGenerator, AsyncIterator
from pathlib import Path

from parley.adapters.base import AgentError, AgentEvent, InstallInstructions, Spec, Text, Usage
from parley.adapters.cli_description import (
    PROVIDER_KEYS,
    CliDescription,
    LoginInfo,
    ProgramLaunch,
    first_set_variable,
    metered,
    neutral_folder,
    option,
)
from parley.adapters.environment import Env
from parley.adapters.failures import TurnError
from parley.adapters.homes import home_of
from parley.adapters.routing import RoutingMode, RoutingTable
from parley.adapters.transports.plain import PlainText
from parley.adapters.transports.session import retrying

_ASK = (
    *("--message-file", "/dev/stdin", "--edit-format", "ask", "--no-git", "--no-detect-urls"),
    *("--no-pretty", "--no-fancy-input", "--stream", "--encoding", "utf-8"),
    *("--no-check-update", "--no-analytics", "--no-show-model-warnings", "--no-show-release-notes"),
    "--no-check-model-accepts-settings",  # or it drops an effort for a model newer than itself
    *("--chat-history-file", os.devnull, "--input-history-file", os.devnull),
)
_VARIABLES = {
    "BROWSER": "true",  # it would open each address in an error message
    "COLUMNS": "1000000",
    "PYTHONUNBUFFERED": "1",
    "PYTHONUTF8": "1",
}
_RETRY = r"Retrying in [\d.]+ seconds\.\.\."
_FIGURE = r"\d{1,9}(?:\.\d+)?"
_COST = (
    rf"\nTokens: ({_FIGURE}k?) sent.*, ({_FIGURE}k?) received\."
    rf"(?:\sCost: \$({_FIGURE}) message.*)?\s*\Z"
)

_ROUTING = RoutingTable(
    # Not on stdin: there it reads the end of input as a yes to each of its questions.
    headless=RoutingMode(prompt="--message-file {file}", asks="on a terminal"),
    interactive=RoutingMode(prompt=None),
    options={
        "model": "--model {}",
        "effort": "--reasoning-effort {}",
        "permission_mode": {"plan": "--chat-mode ask"},
        "resume_id": {"latest": "--restore-chat-history"},
        "yolo": "--yes-always",
    },
    provider_in_model=True,
)


def launch(spec: Spec, env: Env) -> ProgramLaunch:
    """Return the arguments and variables that start aider in its ask mode."""
    if sys.platform == "win32":
        problem = "aider takes its prompt from /dev/stdin, which Windows does not have."
        raise AgentError("refused", problem, "Use another agent, or run Parley in WSL.")
    return ProgramLaunch(
        [*_ASK, *option("--model", spec.model), *option("--reasoning-effort", spec.effort)],
        env=_VARIABLES,
        cwd=neutral_folder("aider"),
        preface="Answer from this message alone: no files can be added to the chat.\n\n",
    )


def account(env: Env) -> LoginInfo:
    """Tell from aider's files and variables whether it has a key or a model set up."""
    if key := first_set_variable(env, PROVIDER_KEYS):
        return LoginInfo(billing=metered(key))
    home = home_of("aider", env)
    files = (home.settings, home.login, Path.home() / ".env")
    return LoginInfo("AIDER_MODEL" in env or any(file.exists() for file in files))


async def read_turn(lines: AsyncIterator[str]) -> AsyncGenerator[AgentEvent]:
    """Find the reply and its cost in the lines that aider prints."""
    await _skip_banner(lines)
    output: list[str] = []
    retried = False
    async for line in lines:
        if re.fullmatch(_RETRY, line) and (error := _api_error(output)):
            event = retrying(TurnError(error))
            if retried and event.error.kind == "not_logged_in":
                raise event.error
            yield event
            output = []
            retried = True
        else:
            output.append(line)
    text = "\n".join(output)
    cost = re.search(_COST, text)
    if not cost:  # it exits 0 whatever went wrong
        raise TurnError(_api_error(output) or text, None if text.strip() else "no_answer")
    reply = text[: cost.start()].split("► **ANSWER**", 1)[-1].strip("\n")
    yield Text("" if reply.startswith("Empty response received from LLM.") else reply)
    yield Usage(
        input_tokens=_parse_token_count(cost[1]),
        output_tokens=_parse_token_count(cost[2]),
        cost_usd=float(cost[3]) if cost[3] else None,
    )


async def _skip_banner(lines: AsyncIterator[str]) -> None:
    ending = False
    async for line in lines:
        if line.startswith("No LLM model was specified"):  # it would wait for a browser login
            raise TurnError(line, "not_logged_in", abandoned=True)
        if ending and not line:
            return
        ending |= line.startswith("Repo-map:")


def _api_error(output: list[str]) -> str:
    error = re.search(r"litellm\.\w+Error: .*", "\n".join(output), re.DOTALL)
    return error[0] if error else ""


def _parse_token_count(count: str) -> int:
    return round(float(count.removesuffix("k")) * (1000 if count.endswith("k") else 1))


CLI = CliDescription(
    name="aider",
    title="aider",
    vendor="aider",
    program="aider",
    aliases=("a", "ai"),
    launch=launch,
    connect=PlainText(read_turn),
    account=account,
    read_only=True,
    reach="nothing",
    help_args=("--help",),
    routing=_ROUTING,
    setup=InstallInstructions(
        "https://aider.chat/docs/install.html",
        "curl -LsSf https://aider.chat/install.sh | sh",
        ("aider", "--upgrade"),
    ),
    shim="aidery",
    login="Set your provider's API key, as https://aider.chat/docs/llms.html describes.",
)
