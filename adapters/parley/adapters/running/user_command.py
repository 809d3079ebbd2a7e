"""A user's own program as an agent."""

import os
from dataclasses import replace
from pathlib import Path

from parley.adapters.base import Spec
from parley.adapters.cli_description import CliDescription, ProgramLaunch, project_preface
from parley.adapters.definitions import AgentDefinition
from parley.adapters.routing import RoutingMode, RoutingTable
from parley.adapters.transports.acp import Acp
from parley.adapters.transports.plain import PlainText
from parley.core.errors import UsageError

_ROUTING = RoutingTable(
    headless=RoutingMode(),
    interactive=RoutingMode(prompt=None),
    options={"model": "PARLEY_TARGET_MODEL={}", "effort": "PARLEY_TARGET_EFFORT={}"},
)


def describe(name: str, definition: AgentDefinition) -> CliDescription:
    """Build the `CliDescription` of a command from the user's config."""
    assert definition.command
    program, *args = definition.command
    if os.path.dirname(program) and not (program.startswith("~") or Path(program).is_absolute()):  # noqa: PTH120
        raise UsageError(
            f"agents.{name}: {program} would be a different program in every project.",
            "Give its full path.",
        )
    cli = CliDescription(
        name=name,
        title=name,
        vendor=name,
        program=program,
        launch=lambda spec, env: ProgramLaunch(args, _target_variables(spec)),
        connect=PlainText(),
        routing=_ROUTING,
        read_only=definition.read_only is not False,
        can_edit=True,  # it simply runs in the folder that it may edit
        login=f"Log in to `{program}`, or check its API key.",
    )
    if definition.protocol == "text":
        return cli
    return replace(
        cli,
        launch=lambda spec, env: ProgramLaunch(args, preface=project_preface(spec)),
        connect=Acp(choose=True),
        routing=None,
        read_only=bool(definition.read_only),  # some agents write without asking
        supervisable=True,
    )


def _target_variables(spec: Spec) -> dict[str, str]:
    choices = {"PARLEY_TARGET_MODEL": spec.model, "PARLEY_TARGET_EFFORT": spec.effort}
    return {name: value for name, value in choices.items() if value}
