"""The base of every value that is stored or crosses a process boundary."""

from typing import Self

from pydantic import (
    BaseModel,
    ConfigDict,
    ModelWrapValidatorHandler,
    ValidationError,
    model_validator,
)
from pydantic_core import ErrorDetails

from parley.core.errors import UsageError


class Model(BaseModel):
    """A pydantic model that refuses unknown fields."""

    # Building validators on first use keeps start-up short.
    model_config = ConfigDict(
        defer_build=True,
        extra="forbid",
        json_schema_serialization_defaults_required=True,
    )


class InputModel(Model):
    """A model that is built from what a user typed. Bad fields raise a `UsageError`."""

    @model_validator(mode="wrap")
    @classmethod
    def _explain_errors(cls, fields: object, validate: ModelWrapValidatorHandler[Self]) -> Self:
        try:
            return validate(fields)
        except ValidationError as cause:
            raise UsageError(f"Bad input: {explain(cause)}.") from cause


def explain(error: ValidationError) -> str:
    """Say on one line which fields are wrong and why, without echoing their values."""
    problems = []
    for problem in error.errors():
        field = ".".join(map(str, problem["loc"]))
        reason = _describe_problem(problem)
        problems.append(f"{field}: {reason}" if field else reason)
    return "; ".join(problems)


def _describe_problem(problem: ErrorDetails) -> str:
    match problem["type"], problem.get("ctx"):
        case "extra_forbidden", _:
            return "unknown name"
        case "string_too_short", {"min_length": 1}:
            return "it must not be empty"
        case "string_too_long", {"max_length": most}:
            return f"it is over the limit of {most:,} characters"
        case "too_long", {"max_length": most}:
            return f"it is over the limit of {most:,} items"
        case "string_pattern_mismatch", _:  # pydantic would show the regular expression
            return "it is not in the right form"
        case "model_type", _:  # pydantic would name the class
            return "it must be a set of names and values"
    return problem["msg"].removeprefix("Value error, ")
