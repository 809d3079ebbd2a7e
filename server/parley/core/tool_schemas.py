"""Arguments of a tool, as models and their hosts take them and give them."""

from collections.abc import Mapping
from typing import Any

from parley.core.model import Model

_NOISE = ("title", "additionalProperties", "$defs")


def input_schema(arguments: type[Model]) -> dict[str, Any]:
    schema = arguments.model_json_schema()
    return _compact(schema, schema.get("$defs", {}))


def meant(given: Mapping[str, object]) -> dict[str, object]:
    """Models fill in the arguments that they mean to leave out."""
    inner = {name: meant(v) if isinstance(v, dict) else v for name, v in given.items()}
    return {name: value for name, value in inner.items() if value not in (None, "", [], {})}


def _compact(schema: dict[str, Any], models: Mapping[str, Any]) -> dict[str, Any]:
    """Hosts pay for a schema on every turn, and some refuse references and unions."""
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
