"""Print one JSON Schema of the crew's operations, which the console is type-checked against."""

import json
from typing import Any

from pydantic.json_schema import models_json_schema

from parley.crew.operations.registry import REQUESTS
from scripts.protocol_schema import UntitledFields, record


def schema() -> dict[str, Any]:
    shapes, definitions = models_json_schema(
        [(kind, "validation") for kind in REQUESTS.values()]
        + [(kind.returns(), "serialization") for kind in REQUESTS.values()],
        schema_generator=UntitledFields,
    )
    operations = {
        name: record(
            {"takes": shapes[kind, "validation"], "gives": shapes[kind.returns(), "serialization"]}
        )
        for name, kind in REQUESTS.items()
    }
    return record(operations, title="Operations") | definitions


if __name__ == "__main__":
    print(json.dumps(schema()))
