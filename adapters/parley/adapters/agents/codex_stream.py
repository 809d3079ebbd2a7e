"""What `codex exec --json` prints, and what Codex's errors mean."""

import contextlib
import re
from collections.abc import AsyncGenerator, AsyncIterator, Iterator, Mapping
from datetime import datetime
from typing import Any

from parley.adapters.base import AgentEvent, QuotaShare, ReadResult, ToolUse, Usage, Working
from parley.adapters.failures import TurnError
from parley.adapters.json_values import Json, int_at, number_at, object_at, objects_at
from parley.adapters.transports.channel import LogPatterns, log_event
from parley.adapters.transports.session import NewPart, Retrying, retrying

# A command that its sandbox stops, or cannot start, shows nowhere but in this log.
LOG = {"RUST_LOG": "error,codex_otel.trace_safe[{outcome}]=info"}
LOG_PATTERNS: LogPatterns = {r'"codex\.(sandbox)_outcome".* outcome=denied': "could_not_read"}
_LONGEST_ERROR_OUTPUT = 500  # a command that failed after printing more has read something


async def read_turn(events: AsyncIterator[Json]) -> AsyncGenerator[AgentEvent]:
    """Translate one turn's JSON events into `AgentEvent`s."""
    has_retried = False
    async for event in events:
        match event:
            case {"type": "item.started", "item": {"command": str(command)}}:
                yield ToolUse("Run " + re.sub(r"^\S+ -l?c ", "", command))
            case {"type": "item.completed", "item": dict(item)}:
                if item.get("type") != "error":  # the fault has passed
                    has_retried = False
                for each in _completed_item_events(item):
                    yield each
            # Other errors are warnings.
            case {"type": "error", "message": str(words)} if words.startswith("Reconnecting"):
                has_retried = True
                yield retry_event(words)
            case {"type": "turn.failed"}:
                words = str(object_at(event, "error").get("message", ""))
                raise turn_error(words, gave_up_at_once=not has_retried)
            case {"type": "turn.completed"}:
                usage = object_at(event, "usage")
                yield Usage(
                    input_tokens=int_at(usage, "input_tokens"),
                    output_tokens=int_at(usage, "output_tokens"),
                    cached_tokens=int_at(usage, "cached_input_tokens"),
                )
                return
            case _ if logged := log_event(event):
                yield logged


def _completed_item_events(item: Json) -> Iterator[AgentEvent]:
    match item:
        case {"type": "agent_message", "text": str(text)}:
            yield NewPart(text)
        case {"changes": [_, *_]}:
            paths = tuple(str(change.get("path")) for change in objects_at(item, "changes"))
            done = paths if item.get("status") == "completed" else ()
            yield ToolUse(f"Edit {', '.join(paths)}", changes=done)
        case {"exit_code": code, "aggregated_output": str(output)}:
            # A search that finds nothing fails too, but prints nothing.
            yield ReadResult(output if code and len(output) < _LONGEST_ERROR_OUTPUT else "")
        case {"type": "reasoning"}:
            yield Working()


def turn_error(words: str, *, gave_up_at_once: bool = False) -> TurnError:
    """Build the error for one of Codex's messages.

    Without a Retry-After header, Codex gives up on the first 429.
    """
    model = re.search(r"usage limit for (\S+)\. Switch to another model", words)
    name = model[1].lower() if model else None
    return TurnError(
        words, resets_at=_reset_time(words), model=name, gave_up_at_once=gave_up_at_once
    )


def retry_event(words: str) -> Retrying:
    """Return the event for a "Reconnecting" message, or raise if the login is refused.

    The first retry after a 401 is allowed, because that is how an expired login gets renewed.
    """
    event = retrying(turn_error(words))
    if event.error.kind == "not_logged_in" and not words.startswith("Reconnecting... 1/"):
        raise event.error
    return event


def quota_shares(limits: Mapping[str, Any]) -> Iterator[QuotaShare]:
    """Read the use of each quota window from Codex's rate limits."""
    for window in (object_at(limits, "primary"), object_at(limits, "secondary")):
        hours = int_at(window, "windowDurationMins") / 60
        used = number_at(window, "usedPercent")
        if hours and used is not None:
            name = {24: "daily", 168: "weekly"}.get(round(hours), f"{hours:g}-hour")
            yield QuotaShare(name, used, int_at(window, "resetsAt"))


def _reset_time(words: str) -> float | None:
    """Parse the time at which a limit resets.

    Codex gives local time: "try again at 3:45 PM", after "Jan 5th, 2027" unless today.
    """
    when = re.search(r"again at (?:(\w+ \d+)\w\w(, 20\d\d) )?(\d+:\d+ [AP]M)", words)
    if when:
        day = when[1] + when[2] if when[1] else f"{datetime.now().astimezone():%b %d, %Y}"
        with contextlib.suppress(ValueError):
            local = datetime.strptime(f"{day} {when[3]}", "%b %d, %Y %I:%M %p").astimezone()
            return local.timestamp()
    return None
