"""A user's own program as an agent."""

import os
from collections.abc import Sequence
from pathlib import Path

from parley.adapters.base import Spec
from parley.adapters.description import Cli, Launch
from parley.adapters.routing import Mode, Routing
from parley.adapters.transports.plain import Plain
from parley.core.errors import UsageError

_ROUTING = Routing(
    headless=Mode(),
    interactive=Mode(prompt=None),
    options={"model": "PARLEY_TARGET_MODEL={}", "effort": "PARLEY_TARGET_EFFORT={}"},
)


def describe(name: str, argv: Sequence[str]) -> Cli:
    program, *args = argv
    if os.path.dirname(program) and not (program.startswith("~") or Path(program).is_absolute()):  # noqa: PTH120
        raise UsageError(
            f"agents.{name}: {program} would be a different program in every project.",
            "Give its full path.",
        )
    return Cli(
        name=name,
        title=name,
        vendor=name,
        program=program,
        launch=lambda spec, env: Launch(args, _choices(spec)),
        connect=Plain(),
        routing=_ROUTING,
        read_only=True,  # the user vouches for it
        login=f"Log in to `{program}`, or check its API key.",
    )


def _choices(spec: Spec) -> dict[str, str]:
    choices = {"PARLEY_TARGET_MODEL": spec.model, "PARLEY_TARGET_EFFORT": spec.effort}
    return {name: value for name, value in choices.items() if value}
