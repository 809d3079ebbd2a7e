"""`CliDescription`, which says how to run one agent's program, and helpers for writing one."""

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
    """The arguments, variables and files with which an agent's program is started."""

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
    """An agent's login, as files and variables show it. If they cannot, it counts as present."""

    present: bool = True
    billing: str | None = None
    check: tuple[str, ...] = ()  # arguments with which the program exits 0 if it is logged in
    credential: object = None  # changes with the login, if files and variables show all of it


SUBSCRIPTION = "subscription"
# The keys that an agent which works with any provider picks up by itself.
PROVIDER_KEYS = "(ANTHROPIC|OPENAI|OPENROUTER|GEMINI|DEEPSEEK|GROQ|MISTRAL|XAI)_API_KEY"


def metered(source: str) -> str:
    """Return the billing label for a login that is paid by use through `source`."""
    return f"metered ({source})"


class ModelListing(NamedTuple):
    """How to ask a program for its models."""

    args: tuple[str, ...]
    pattern: str  # its group finds each name in the output


class MinimumVersion(NamedTuple):
    """The oldest version of an agent that works. Older ones fail, or lack a safeguard."""

    version: str
    fault: str  # of the earlier ones, such as "cannot be held to a worktree"
    applies: Callable[[Spec], bool] = lambda spec: True


class SelfTest(NamedTuple):
    """A command that exits 0 if the part of a program that `about` names works here."""

    args: tuple[str, ...]
    about: str
    remedy: str


def npm_install(
    package: str, page: str, update: tuple[str, ...] | None = None
) -> InstallInstructions:
    """Return the install instructions for an npm package."""
    install = ("npm", "install", "-g", f"{package}@latest")
    return InstallInstructions(page, install, update or install, package)


@dataclass(frozen=True)
class CliDescription:
    """Everything that Parley knows about running one agent's command-line program."""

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
    toolless: bool = False  # whether `Spec.tools` is proven to take every tool away
    can_edit: bool = False  # whether `launch` also gives edit access
    supervisable: bool = False  # whether `launch` and `connect` are proven to obey a `Supervision`
    reach: ReadReach = "anywhere"  # how far `launch` is proven to limit its reading
    max_hidden: int | None = None
    read_rules: Callable[[Sequence[Path], Env], Iterable[ReadRules]] = lambda folders, env: ()
    account: Callable[[Env], LoginInfo] = lambda env: LoginInfo()
    login_tokens: tuple[str, ...] = ()  # GitHub or GitLab token variables that it logs in with
    # Patterns in the errors with which its vendor permanently refuses a login, with remedies.
    refusals: Mapping[str, str] = field(default_factory=dict)
    # Changes when the user's settings or login do. With this, it may be started early.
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
    """Return `flag` and `value` as arguments, or nothing if there is no value."""
    return [flag, value] if value else []


def at_least_low(effort: str) -> str:
    """Return the effort to give an agent whose models have no "minimal" level."""
    return "low" if effort == "minimal" else effort


def neutral_folder(name: str) -> Path:
    """Return a folder of Parley's for a program that loads config from its working folder."""
    return data_folder() / "agents" / name


def first_set_variable(env: Env, pattern: str) -> str | None:
    """Return the name of the first variable that matches `pattern` and is not empty."""
    return next((name for name in sorted(env) if re.fullmatch(pattern, name) and env[name]), None)


def project_preface(spec: Spec) -> str:
    """Return the opening of a prompt, which says where the project is.

    It also keeps a prompt that starts with a slash from being taken as a command.
    """
    place = f"The project is in {spec.folder}, and paths are relative to that folder.\n\n"
    return place + dependencies_preface(spec)


def dependencies_preface(spec: Spec) -> str:
    """Return a sentence that names the dependency folders the agent may read, if any."""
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
    """Read an agent's settings file. It is empty if unreadable: the agent will report that."""
    try:
        settings = parse(path.read_text("utf-8-sig"))
    except (OSError, ValueError):
        return {}
    return settings if isinstance(settings, dict) else {}


def read_settings_strictly(path: Path, parse: Callable[[str], Any] = json.loads) -> dict[str, Any]:
    """Read an agent's settings file that may hold safety rules, and raise if it is invalid.

    A file that is missing or empty is fine.
    """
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
    """Return values that change when one of these files does."""
    found: list[object] = []
    for file in files:
        with suppress(OSError):
            status = file.stat()
            found.append((file, status.st_ino, status.st_size, status.st_mtime_ns))
    return found
