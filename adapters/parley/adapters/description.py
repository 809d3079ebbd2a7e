"""The form in which an agent's module describes its program: data and pure functions."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from parley.adapters.base import Spec
from parley.adapters.environment import Env
from parley.adapters.transports.session import Transport


@dataclass(frozen=True)
class Launch:
    args: list[str]
    env: dict[str, str] = field(default_factory=dict)
    cwd: Path | None = None  # when it must not start in the project
    session_folder: Path | None = None  # for a protocol that names one, if it is not `cwd`
    files: Mapping[Path, str] = field(default_factory=dict)  # written before it starts
    preface: str = ""  # goes before each prompt


class Account(NamedTuple):
    """What files and variables tell of a login. Where they cannot tell, it counts as present."""

    present: bool = True
    billing: str | None = None
    check: tuple[str, ...] = ()  # arguments with which the program exits 0 if it is logged in


SUBSCRIPTION = "subscription"


def metered(source: str) -> str:
    return f"metered ({source})"


@dataclass(frozen=True)
class Cli:
    name: str
    title: str
    vendor: str
    program: str
    launch: Callable[[Spec, Env], Launch]  # with read access
    connect: Transport
    install: str  # the remedy when it is missing or too old
    login: str  # the remedy when it is not logged in
    account: Callable[[Env], Account] = lambda env: Account()
    help_args: tuple[str, ...] = ()  # print every flag in `launch`; without them it is not probed
    max_prompt: int | None = None  # in characters
    aliases: tuple[str, ...] = ()
    models: tuple[str, ...] = ()
    instruction_files: tuple[str, ...] = ()


def project_preface(spec: Spec) -> str:
    """A first line for prompts. It also keeps one that starts with a slash from being a command."""
    return f"The project is in {spec.folder}, and paths are relative to that folder.\n\n"


def read_settings(path: Path, parse: Callable[[str], Any] = json.loads) -> dict[str, Any]:
    """An agent's own file. One that cannot be read is for that agent to complain of."""
    try:
        settings = parse(path.read_text("utf-8-sig"))
    except (OSError, ValueError):
        return {}
    return settings if isinstance(settings, dict) else {}


def table(settings: Mapping[str, Any], *keys: str) -> Mapping[str, Any]:
    """The table under `keys`, or an empty one."""
    for key in keys:
        value = settings.get(key)
        settings = value if isinstance(value, dict) else {}
    return settings
