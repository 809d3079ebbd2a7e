"""The input and output of a hook that an agent runs when a turn starts or ends.

Claude Code, Codex and Gemini CLI use the same format. This module must load quickly.
"""

import json
from typing import BinaryIO, NamedTuple

from parley.core.errors import ParleyError

# The agents that let a hook work on after the turn, and wake when it exits with status 2.
IN_BACKGROUND = ("claude",)


class TurnEvent(NamedTuple):
    """A turn's start or end."""

    session: str
    folder: str
    transcript: str  # the agent's own log of the session, if it keeps one
    prompt: str
    is_continuing: bool  # the turn that is ending was itself asked for by a hook


class HookOutput(NamedTuple):
    """What a hook's process prints, and exits with."""

    stdout: str = ""
    stderr: str = ""
    status: int = 0


def read_event(stream: BinaryIO) -> TurnEvent:
    """Parse the JSON that an agent sends to a hook."""
    try:
        event = json.load(stream)
        if event.keys().isdisjoint(("session_id", "stop_hook_active")):
            raise ValueError
    except (ValueError, AttributeError) as cause:
        raise ParleyError("This command reads a Stop hook's JSON on standard input.") from cause
    return TurnEvent(
        session=str(event.get("session_id") or ""),
        folder=str(event.get("cwd") or ""),
        transcript=str(event.get("transcript_path") or ""),
        prompt=str(event.get("prompt") or ""),
        is_continuing=bool(event.get("stop_hook_active")),
    )


def continue_output(reason: str, message: str = "") -> str:
    """Return the output that asks for another turn. The agent gets `reason`, the user `message`."""
    return json.dumps({"decision": "block", "reason": reason} | _for_user(message))


def answer(agent: str, message: str = "", reason: str = "") -> HookOutput:
    """Return the output that shows the user `message` and, given a `reason`, continues the turn."""
    if reason and agent not in IN_BACKGROUND:
        return HookOutput(continue_output(reason, message))
    return HookOutput(json.dumps(_for_user(message)), reason, 2 if reason else 0)


def _for_user(message: str) -> dict[str, str]:
    return {"systemMessage": message} if message else {}
