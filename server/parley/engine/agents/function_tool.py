"""Offers an async function to agents as a tool. The MCP server and crews both use this."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Generic, TypeVar, get_type_hints

from parley.core.model import Model
from parley.engine.settings.config import validated

C = TypeVar("C")  # the caller that a tool acts for

_NOISE = ("title", "additionalProperties", "$defs")


@dataclass(frozen=True)
class FunctionTool(Generic[C]):
    """A tool whose name is its function's, and whose schema is its `arguments` model's."""

    function: Callable[[C, Any], Awaitable[str]]

    @property
    def name(self) -> str:
        return self.function.__name__

    @cached_property
    def schema(self) -> dict[str, Any]:
        schema = self._arguments.model_json_schema()
        return _compact(schema, schema.get("$defs", {}))

    async def __call__(self, caller: C, given: Mapping[str, object]) -> str:
        arguments = validated(self._arguments, _without_empty(given), "Bad arguments")
        return await self.function(caller, arguments)

    @cached_property
    def _arguments(self) -> type[Model]:
        model: type[Model] = get_type_hints(self.function)["arguments"]
        return model


def _without_empty(given: Mapping[str, object]) -> dict[str, object]:
    """Drop empty arguments, which models fill in when they mean to leave them out."""
    inner = {name: _without_empty(v) if isinstance(v, dict) else v for name, v in given.items()}
    return {name: value for name, value in inner.items() if value not in (None, "", [], {})}


def _compact(schema: dict[str, Any], models: Mapping[str, Any]) -> dict[str, Any]:
    """Shorten a schema, and inline its references and unions, which some hosts refuse."""
    schema = dict(schema)
    while choices := schema.pop("anyOf", None):
        schema = choices[0] | schema
    if reference := schema.pop("$ref", None):
        schema = models[reference.rpartition("/")[2]] | schema
    if fields := schema.get("properties"):
        schema["properties"] = {name: _compact(field, models) for name, field in fields.items()}
    if items := schema.get("items"):
        schema["items"] = _compact(items, models)
    return {
        key: value
        for key, value in schema.items()
        if key not in _NOISE and (value or key != "default")
    }
