"""The form in which an agent's module describes its program: data and pure functions."""

import json
import re
import tomllib
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from parley.adapters.base import AgentError, InstallInstructions, QuotaShare, Spec, command_text
from parley.adapters.environment import Env
from parley.adapters.read_access.mirror import Mirror
from parley.adapters.read_access.policy import ReadReach, ReadRules
from parley.adapters.routing import RoutingTable
from parley.adapters.transports.recorded import ResponseLog
from parley.adapters.transports.session import Transport
from parley.core.errors import UsageError
from parley.core.files import read_text
from parley.core.paths import data_folder
from parley.core.process import ChildProcess


@dataclass(frozen=True)
class ProgramLaunch:
    args: list[str]
    env: dict[str, str] = field(default_factory=dict)
    cwd: Path | None = None  # when it must not start in the project
    session_folder: Path | None = None  # for a protocol that names one, if it is not `cwd`
    files: Mapping[Path, str] = field(default_factory=dict)  # written before it starts
    mirror: Mirror | None = None  # made after them
    preface: str = ""  # goes before each prompt
    connect: Transport | None = None  # when these arguments make it speak another protocol
    record: ResponseLog | None = None
    read_test: Sequence[str] = ()  # arguments with which it exits 0 if it can read the project


class QuotaQuery(NamedTuple):
    """How to ask a program how much of a subscription is used, without spending any."""

    launch: Callable[[Spec, Env], ProgramLaunch]
    ask: Callable[[ChildProcess], Awaitable[list[QuotaShare]]]


class LoginInfo(NamedTuple):
    """What files and variables tell of a login. Where they cannot tell, it counts as present."""

    present: bool = True
    billing: str | None = None
    check: tuple[str, ...] = ()  # arguments with which the program exits 0 if it is logged in
    credential: object = None  # changes with the login, if files and variables show all of it


SUBSCRIPTION = "subscription"
# The keys that an agent which works with any provider picks up by itself.
PROVIDER_KEYS = "(ANTHROPIC|OPENAI|OPENROUTER|GEMINI|DEEPSEEK|GROQ|MISTRAL|XAI)_API_KEY"


def metered(source: str) -> str:
    return f"metered ({source})"


class ModelListing(NamedTuple):
    """How to ask a program for its models."""

    args: tuple[str, ...]
    pattern: str  # its group finds each name in the output


class MinimumVersion(NamedTuple):
    """The first version that works. Earlier ones have been seen to fail, or to lose a guard."""

    version: str
    fault: str  # of the earlier ones, such as "cannot be held to a worktree"
    applies: Callable[[Spec], bool] = lambda spec: True


class SelfTest(NamedTuple):
    """Arguments with which a program exits 0 if the part of it that `about` names works here."""

    args: tuple[str, ...]
    about: str
    remedy: str


def npm_install(
    package: str, page: str, update: tuple[str, ...] | None = None
) -> InstallInstructions:
    install = ("npm", "install", "-g", f"{package}@latest")
    return InstallInstructions(page, install, update or install, package)


@dataclass(frozen=True)
class CliDescription:
    name: str
    title: str
    vendor: str
    program: str
    launch: Callable[[Spec, Env], ProgramLaunch]
    connect: Transport
    login: str  # the remedy when it is not logged in
    former_program: str | None = None  # its name in older releases
    routing: RoutingTable | None = None
    setup: InstallInstructions | None = None
    shim: str | None = None
    shim_is_headless: bool = False
    read_only: bool = False  # whether `launch` is proven to hold it to read access
    can_disable_tools: bool = False  # whether `Spec.tools` is proven to take every tool away
    can_edit: bool = False  # whether `launch` also gives edit access
    supervisable: bool = False  # whether `launch` and `connect` are proven to obey a `Supervision`
    reach: ReadReach = "anywhere"  # how far `launch` is proven to hold its reading
    max_hidden: int | None = None
    read_rules: Callable[[Sequence[Path], Env], Iterable[ReadRules]] = lambda folders, env: ()
    account: Callable[[Env], LoginInfo] = lambda env: LoginInfo()
    login_tokens: tuple[str, ...] = ()  # variables of a repository's host that it logs in with
    # Words with which its vendor turns a login away for good as it starts, and the remedy for each.
    refusals: Mapping[str, str] = field(default_factory=dict)
    # What it reads of its user's as it starts. With this, it may be started ahead of need.
    fingerprint: Callable[[Env], object] | None = None
    quota: QuotaQuery | None = None
    takes_effort: bool = True
    exclusive: bool = False  # two copies must not run at once
    help_args: tuple[str, ...] = ()  # print every flag in `launch`; without them it is not probed
    self_test: SelfTest | None = None
    minimums: tuple[MinimumVersion, ...] = ()
    max_prompt: int | None = None  # in characters
    aliases: tuple[str, ...] = ()
    models: tuple[str, ...] = ()
    listing: ModelListing | None = None
    instruction_files: tuple[str, ...] = ()

    @property
    def install(self) -> str:
        """The remedy when it is missing or too old."""
        if not self.setup:
            return (
                f"Install `{self.program}`, or correct agents.{self.name}.command in your config."
            )
        line = command_text(self.setup.install)
        return f"Run `{line}`." if line else f"See {self.setup.page}."


def option(flag: str, value: str | None) -> list[str]:
    return [flag, value] if value else []


def neutral_folder(name: str) -> Path:
    """Where to start a program that takes settings, hooks or a `.env` from its working folder."""
    return data_folder() / "agents" / name


def first_set_variable(env: Env, pattern: str) -> str | None:
    """The name of a variable that matches `pattern` and is not empty."""
    return next((name for name in sorted(env) if re.fullmatch(pattern, name) and env[name]), None)


def project_preface(spec: Spec) -> str:
    """A first line for prompts. It also keeps one that starts with a slash from being a command."""
    place = f"The project is in {spec.folder}, and paths are relative to that folder.\n\n"
    return place + dependencies_preface(spec)


def dependencies_preface(spec: Spec) -> str:
    """Where else it may read. The system's own folders need no mention."""
    outside = spec.policy.outside if spec.policy and spec.tools else []
    named = ", ".join(str(path) for path in outside if not path.is_relative_to("/usr"))
    return f"For dependencies, you can also read {named}.\n\n" if named else ""


def parse_toml(text: str) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError:
        import tomlkit  # it is slower, but knows TOML 1.1, as some agents do

        return tomlkit.loads(text).unwrap()


def read_settings(path: Path, parse: Callable[[str], Any] = json.loads) -> dict[str, Any]:
    """An agent's own file. One that cannot be read is for that agent to complain of."""
    try:
        settings = parse(path.read_text("utf-8-sig"))
    except (OSError, ValueError):
        return {}
    return settings if isinstance(settings, dict) else {}


def read_settings_strictly(path: Path, parse: Callable[[str], Any] = json.loads) -> dict[str, Any]:
    """An agent's own file that a run is not safe without, unless it is missing or empty."""
    remedy = "Correct it: no run starts without the rules that it may hold."
    try:
        text = read_text(path) if path.exists() else ""
        settings = parse(text) if text.strip() else {}
    except UsageError as cause:
        raise AgentError("refused", cause.cause, cause.remedy or remedy) from cause
    except (ValueError, RecursionError) as cause:
        raise AgentError("refused", f"{path} is not valid: {cause}.", remedy) from cause
    if not isinstance(settings, dict):
        raise AgentError("refused", f"{path} does not hold an object.", remedy)
    return settings


def file_stamps(*files: Path) -> list[object]:
    """Values that change when one of these files does."""
    found: list[object] = []
    for file in files:
        with suppress(OSError):
            status = file.stat()
            found.append((file, status.st_ino, status.st_size, status.st_mtime_ns))
    return found
