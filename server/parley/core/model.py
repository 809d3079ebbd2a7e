"""The base of every value that is stored or crosses a process boundary."""

from pydantic import BaseModel, ConfigDict, ValidationError


class Model(BaseModel):
    # Building validators on first use keeps start-up short.
    model_config = ConfigDict(
        defer_build=True,
        extra="forbid",
        json_schema_serialization_defaults_required=True,
    )


def explain(error: ValidationError) -> str:
    """Say on one line which fields are wrong and why, without echoing their values."""
    problems = []
    for problem in error.errors():
        field = ".".join(map(str, problem["loc"]))
        unknown = problem["type"] == "extra_forbidden"
        reason = "unknown name" if unknown else problem["msg"].removeprefix("Value error, ")
        problems.append(f"{field}: {reason}" if field else reason)
    return "; ".join(problems)
