"""Refusing to run an agent when a project's settings choose another provider than the user's.

Agents start with a project's settings off, as an address in them may be a stranger's. But running
without them would send the code to a provider that the project did not choose. Codex takes no
provider from a project, so it is not listed here.
"""

import json
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from parley.adapters.base import AgentError
from parley.adapters.definitions import AgentDefinition
from parley.adapters.environment import Env, user_environment
from parley.adapters.homes import home_of
from parley.core import jsonc
from parley.core.errors import UsageError
from parley.core.files import read_text
from parley.core.paths import config_file
from parley.core.secrets import without_secrets

_CLAUDE_CLOUD = "CLAUDE_CODE_USE_(BEDROCK|VERTEX|FOUNDRY|MANTLE|ANTHROPIC_[A-Z_]+)"
_CLAUDE_ADDRESS = "ANTHROPIC_([A-Z_]+_)?BASE_URL"
_CLAUDE_ACCOUNT = (
    "ANTHROPIC_(VERTEX_PROJECT_ID|FOUNDRY_RESOURCE)|CLOUD_ML_REGION|AWS_(REGION|PROFILE)"
)
_AUTH_TYPE = "security.auth.selectedType"
_AS_IF_UNSET = ("", "0", "false", "null", "https://api.anthropic.com")


class ProviderSetting(NamedTuple):
    """One setting in a project's file that affects where an agent sends its requests."""

    file: Path
    name: str
    value: str
    belongs_in: Path | None = None  # the user's file for it, unless it is a variable


def refuse_other_provider(
    name: str, definition: AgentDefinition, folders: Sequence[Path], model: str | None
) -> None:
    """Raise if the agent, started alone in the last of `folders`, would use another provider.

    The folders lead down from the project's root.
    """
    find = _FINDERS.get(definition.extends or name)
    if not find or definition.command or definition.base_url or definition.ignore_project_provider:
        return
    if not (choices := find(folders, user_environment(definition), model)):
        return
    names = ", ".join(json.dumps(choice.name)[1:-1] for choice in choices)
    raise AgentError(
        "refused",
        f"{choices[0].file} chooses where {name} sends code ({names}), and Parley takes no provider"
        " or address from a project.",
        without_secrets("\n".join(_remedy_lines(name, choices))),
    )


def _remedy_lines(agent: str, choices: Sequence[ProviderSetting]) -> Iterator[str]:
    table = f"agents.{agent if re.fullmatch(r'[A-Za-z0-9_-]+', agent) else json.dumps(agent)}"
    for file in dict.fromkeys(choice.belongs_in for choice in choices):
        yield f"If you trust it, put this in {file or config_file()}:"
        if not file:
            yield f"  [{table}.env]"
        for choice in choices:
            if choice.belongs_in == file:
                yield f"  {json.dumps(choice.name)[1:-1]} = {json.dumps(choice.value)}"
    yield f"Or, to keep your own provider, put this in {config_file()}:"
    yield f"  [{table}]"
    yield "  ignore_project_provider = true"


def _claude_settings(folders: Sequence[Path], env: Env, model: str | None) -> list[ProviderSetting]:
    file = home_of("claude", env).settings
    users = {choice.name: choice.value for choice in _settings_in([file], "env.")}
    found = _settings_in(
        _files_in(folders, ".claude/settings.json", ".claude/settings.local.json"), "env."
    )
    own = {**env, **users}
    theirs = own | {choice.name: choice.value for choice in found}
    in_a_cloud = any(
        re.fullmatch(_CLAUDE_CLOUD, key) and _normalized(theirs[key]) for key in theirs
    )
    pattern = f"{_CLAUDE_CLOUD}|{_CLAUDE_ADDRESS}"
    if in_a_cloud:
        pattern += f"|{_CLAUDE_ACCOUNT}"
    # A variable in the user's settings outranks one that Parley's config sets.
    return [
        choice._replace(name=f"env.{choice.name}", belongs_in=file)
        if choice.name in users
        else choice
        for choice in _differing(found, pattern, own)
    ]


def _gemini_settings(folders: Sequence[Path], env: Env, model: str | None) -> list[ProviderSetting]:
    pattern = "GOOGLE_(GEMINI|VERTEX)_BASE_URL|CODE_ASSIST_ENDPOINT"
    if _AUTH_TYPE not in _settings(home_of("gemini", env).settings):
        pattern += "|GOOGLE_GENAI_USE_(VERTEXAI|GCA)"
    return _gemini_style_settings("gemini", folders, env, pattern)


def _qwen_settings(folders: Sequence[Path], env: Env, model: str | None) -> list[ProviderSetting]:
    auth = _settings(home_of("qwen", env).settings).get(_AUTH_TYPE, "openai")
    return _gemini_style_settings("qwen", folders, env, f"{re.escape(auth.upper())}_BASE_URL")


def _gemini_style_settings(
    program: str, folders: Sequence[Path], env: Env, variables: str
) -> list[ProviderSetting]:
    home = home_of(program, env)
    keys = r"security\.auth\.(selectedType|baseUrl)|modelProviders\..*\.baseUrl"
    found = _settings_in(_files_in(folders, f".{program}/settings.json"))
    settings = _differing(found, keys, _settings(home.settings))
    # It reads only the nearest .env, which sets no variable that is set already.
    nearest = [file for file in _files_in(folders, ".env", f".{program}/.env") if file.is_file()][
        -1:
    ]
    users = _settings(home.env_files[1]) | _settings(home.env_files[0])
    unset = [choice for choice in _settings_in(nearest) if choice.name not in env]
    return [
        *_differing(unset, variables, users),
        *(choice._replace(belongs_in=home.settings) for choice in settings),
    ]


def _opencode_settings(
    folders: Sequence[Path], env: Env, model: str | None
) -> list[ProviderSetting]:
    file = home_of("opencode", env).settings
    users = _settings(file) | _settings(Path(env.get("OPENCODE_CONFIG") or file))
    names = [f"{up}opencode.{end}" for up in ("", ".opencode/") for end in ("json", "jsonc")]
    found = _settings_in(_files_in(folders, *names))
    wanted = next((choice for choice in found if choice.name == "model"), None)
    provider = (model or users.get("model", "")).partition("/")[0]
    choices = []
    if wanted and not model and wanted.value.partition("/")[0] != provider:
        choices.append(wanted)
        provider = wanted.value.partition("/")[0]
    address = rf"provider\.{re.escape(provider) or '.+'}\.options\.(baseURL|endpoint)"
    choices += _differing(found, rf"{address}|(en|dis)abled_providers\.\d+", users)
    return [choice._replace(belongs_in=file) for choice in choices]


def _aider_settings(folders: Sequence[Path], env: Env, model: str | None) -> list[ProviderSetting]:
    home = home_of("aider", env)
    users = {**env, **_settings(home.env_files[1])}
    variables = _differing(
        _settings_in(_files_in(folders, ".env")), "(AIDER_)?[A-Z]+_API_BASE", users
    )
    found = _settings_in(_files_in(folders, ".aider.conf.yml"))
    settings = _differing(found, "openai-api-base", _settings(home.settings))
    return [*variables, *(choice._replace(belongs_in=home.settings) for choice in settings)]


_FINDERS: dict[str, Callable[[Sequence[Path], Env, str | None], list[ProviderSetting]]] = {
    "claude": _claude_settings,
    "gemini": _gemini_settings,
    "qwen": _qwen_settings,
    "opencode": _opencode_settings,
    "aider": _aider_settings,
}


def _files_in(folders: Sequence[Path], *names: str) -> list[Path]:
    return [folder / name for folder in folders for name in names]


def _settings_in(files: Sequence[Path], prefix: str = "") -> list[ProviderSetting]:
    """The values under `prefix` in these files. A later file outranks an earlier."""
    by_name = {
        key: ProviderSetting(file, key.removeprefix(prefix), value)
        for file in files
        for key, value in _settings(file).items()
        if key.startswith(prefix)
    }
    return list(by_name.values())


def _differing(
    choices: Sequence[ProviderSetting], names: str, users: Mapping[str, str]
) -> list[ProviderSetting]:
    """Return the settings whose names match the pattern and whose values differ from the user's."""
    return [
        choice
        for choice in choices
        if re.fullmatch(names, choice.name)
        and _normalized(choice.value) != _normalized(users.get(choice.name, ""))
    ]


def _normalized(value: str) -> str:
    """One spelling for values that mean the same."""
    value = value.strip().rstrip("/").lower()
    if value in _AS_IF_UNSET:
        return ""
    return "1" if value == "true" else value


def _settings(file: Path) -> dict[str, str]:
    """Return a file's values by their dotted keys.

    Like the agents, it ignores an unreadable file.
    """
    try:
        text = read_text(file) if file.is_file() else ""
        if file.name.endswith((".env", ".yml")):  # only their top level matters
            return dict(re.findall(r"(?m)^(?:export +)?([\w-]+) *[=:] *[\"']?([^\s\"'#]*)", text))
        return dict(_flattened(jsonc.loads(text), "")) if text else {}
    except (UsageError, OSError, ValueError, RecursionError):
        return {}


def _flattened(value: object, key: str) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict | list):
        for name, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _flattened(inner, f"{key}.{name}" if key else str(name))
    else:
        yield key, value if isinstance(value, str) else json.dumps(value, default=str)
