"""Reading values from an agent's JSON, in which any field may be missing or of the wrong type."""

import contextlib
import json
from collections.abc import Mapping
from typing import Any

Json = dict[str, Any]


def parse_object(text: str | bytes) -> Json:
    """Parse a JSON object. Anything else gives an empty one."""
    with contextlib.suppress(ValueError, RecursionError):
        if isinstance(message := json.loads(text), dict):
            return message
    return {}


def object_at(message: Mapping[str, Any], *keys: str) -> Mapping[str, Any]:
    """Return the object under the nested `keys`, or an empty one."""
    for key in keys:
        value = message.get(key)
        message = value if isinstance(value, dict) else {}
    return message


def objects_at(message: Mapping[str, Any], key: str) -> list[Json]:
    """Return the objects in the list under `key`."""
    value = message.get(key)
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def int_at(message: Mapping[str, Any], key: str) -> int:
    """Return the number under `key` as an integer, or 0."""
    return int(number_at(message, key) or 0)


def number_at(message: Mapping[str, Any], key: str) -> float | None:
    """Return the number under `key`, if it is plausible as a count or a cost."""
    value = message.get(key)
    return value if isinstance(value, int | float) and 0 <= value < 2**36 else None
