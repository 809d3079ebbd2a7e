"""Claude Code's Stop hook: what it is told as a turn ends, and how it asks for another."""

import json
from typing import BinaryIO

from parley.core.errors import ParleyError


def is_continuing(event: BinaryIO) -> bool:
    """Whether the turn that is ending was itself asked for by a hook."""
    try:
        return bool(json.load(event)["stop_hook_active"])
    except (ValueError, LookupError, TypeError) as cause:
        raise ParleyError("This command reads a Stop hook's JSON on standard input.") from cause


def go_on(reason: str) -> str:
    return json.dumps({"decision": "block", "reason": reason})
