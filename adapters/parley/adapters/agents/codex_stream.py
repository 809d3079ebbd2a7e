"""What `codex exec --json` prints, and what Codex's errors mean."""

import contextlib
import re
from collections.abc import AsyncGenerator, AsyncIterator
from datetime import datetime

from parley.adapters.base import AgentEvent, ToolUse, Usage
from parley.adapters.failures import TurnError, is_lasting
from parley.adapters.transports.channel import Json, items, number, table
from parley.adapters.transports.session import NewPart


async def read_turn(events: AsyncIterator[Json]) -> AsyncGenerator[AgentEvent]:
    async for event in events:
        match event:
            case {"type": "item.completed", "item": {"type": "agent_message", "text": str(text)}}:
                yield NewPart(text)
            case {"type": "item.started", "item": {"command": str(command)}}:
                yield ToolUse("Run " + re.sub(r"^\S+ -l?c ", "", command))
            case {"type": "item.completed", "item": {"changes": [_, *_]} as item}:
                paths = tuple(str(change.get("path")) for change in items(item, "changes"))
                done = paths if item.get("status") == "completed" else ()
                yield ToolUse(f"Edit {', '.join(paths)}", changes=done)
            # Other errors are warnings, or retries that may yet succeed.
            case {"type": "error", "message": str(words)} if is_hopeless(words):
                raise failure(words, abandoned=True)
            case {"type": "turn.failed"}:
                raise failure(str(table(event, "error").get("message", "")))
            case {"type": "turn.completed"}:
                usage = table(event, "usage")
                yield Usage(
                    input_tokens=number(usage, "input_tokens"),
                    output_tokens=number(usage, "output_tokens"),
                    cached_tokens=number(usage, "cached_input_tokens"),
                )
                return


def failure(words: str, *, abandoned: bool = False) -> TurnError:
    return TurnError(words, resets_at=_reset_time(words), abandoned=abandoned)


def is_hopeless(words: str) -> bool:
    return words.startswith("Reconnecting... 2/") and is_lasting(words)


def _reset_time(words: str) -> float | None:
    """Codex gives local time: "try again at 3:45 PM", after "Jan 5th, 2027" unless today."""
    when = re.search(r"again at (?:(\w+ \d+)\w\w(, 20\d\d) )?(\d+:\d+ [AP]M)", words)
    if when:
        day = when[1] + when[2] if when[1] else f"{datetime.now().astimezone():%b %d, %Y}"
        with contextlib.suppress(ValueError):
            local = datetime.strptime(f"{day} {when[3]}", "%b %d, %Y %I:%M %p").astimezone()
            return local.timestamp()
    return None
