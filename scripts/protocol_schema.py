"""Print one JSON Schema of what a client and the language server say to each other."""

import json
from typing import Any

from pydantic import TypeAdapter
from pydantic.json_schema import GenerateJsonSchema

import parley.lsp.commands.rooms
import parley.lsp.crew.commands  # noqa: F401 (fills COMMANDS)
from parley.lsp.editor import InitializationOptions
from parley.lsp.runs import RunNotification
from parley.lsp.session import COMMANDS


class UntitledFields(GenerateJsonSchema):
    """Code generators make a named type of everything that has a title."""

    def field_title_should_be_set(self, schema: object) -> bool:
        return False


def record(properties: dict[str, Any], **more: str) -> dict[str, Any]:
    closed = {"type": "object", "required": list(properties), "additionalProperties": False}
    return {**more, **closed, "properties": properties}


def schema() -> dict[str, Any]:
    commands = dict(sorted(COMMANDS.items()))
    sent = {name: c.arguments for name, c in commands.items()} | {"": InitializationOptions}
    received = {name: c.result for name, c in commands.items()} | {"": RunNotification}
    shapes, definitions = TypeAdapter.json_schemas(
        [(name, "validation", TypeAdapter(shape)) for name, shape in sent.items()]
        + [(name, "serialization", TypeAdapter(shape)) for name, shape in received.items()],
        schema_generator=UntitledFields,
    )
    calls = {
        name: record(
            {"arguments": shapes[name, "validation"], "result": shapes[name, "serialization"]},
            description=command.description,
        )
        for name, command in commands.items()
    }
    protocol = {
        "initializationOptions": shapes["", "validation"],
        "commands": record(calls, title="Commands"),
        "runNotification": shapes["", "serialization"],
    }
    return record(protocol, title="Protocol") | definitions


if __name__ == "__main__":
    print(json.dumps(schema(), indent=2))
