"""Reading the rules with which a user or a project hides files from an agent.

An agent that Parley starts loads few of these itself, so they become part of its `ReadPolicy`.
"""

import glob
import json
import re
import tomllib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from parley.adapters.base import AgentError
from parley.adapters.cli_description import parse_toml, read_settings_strictly
from parley.adapters.environment import Env
from parley.adapters.homes import home_of
from parley.adapters.json_values import Json, object_at, objects_at
from parley.adapters.read_access.policy import ReadRules
from parley.core import jsonc
from parley.core.files import read_text

_EVERYTHING = ""  # as a regular expression
_QWEN_READERS = "Read|ReadFile|ReadFileTool|read_file"
_QWEN_IGNORE_FILES = (".qwenignore", ".agentignore", ".aiignore")
_OPENCODE_GUARD = {"*.env": "deny", "*.env.*": "deny", "*.env.example": "allow"}
_CODEX_PROJECT = (":workspace_roots", ":project_roots")
_RULE_FILE = (
    r"(?:^|/)(?:\.(?:claude|codex|gemini|qwen|opencode|kimi-code)/[^/]+|opencode\.jsonc?"
    r"|\.(?:gemini|qwen|agent|ai)ignore)$"
)


def may_hold_rules(name: str) -> bool:
    """Whether a project's file of this name is one in which an agent's rules are kept."""
    return re.search(_RULE_FILE, name) is not None


def claude(folders: Sequence[Path], env: Env) -> Iterator[ReadRules]:
    """Read Claude Code's deny and ask rules for its Read tool."""
    home = home_of("claude", env)
    yield _deny_rules(_read_if_present(home.settings, json.loads), "Read", home.folder, folders)
    for folder in folders:
        for name in ("settings.json", "settings.local.json"):
            yield _deny_rules(_read_if_present(folder / ".claude" / name), "Read", folder, folders)


def qwen(folders: Sequence[Path], env: Env) -> Iterator[ReadRules]:
    """Read Qwen's permission rules and ignore files."""
    own = _read_if_present(home_of("qwen", env).settings)
    for folder in folders:
        for settings in (own, _read_if_present(folder / ".qwen/settings.json")):
            yield _deny_rules(settings, _QWEN_READERS, folder, folders)
            yield from _ignore_files(folder, settings, "customIgnoreFiles")
        yield from (_ignore_file(folder, name) for name in _QWEN_IGNORE_FILES)


def gemini(folders: Sequence[Path], env: Env) -> Iterator[ReadRules]:
    """Read Gemini's policy rules and ignore files."""
    home = home_of("gemini", env)
    files = sorted(home.folder.glob("policies/*.toml"))
    rules = [
        rule for file in files for rule in objects_at(_read_if_present(file, tomllib.loads), "rule")
    ]
    patterns = tuple(
        (_valid_regex(str(rule.get("argsPattern", _EVERYTHING))), rule.get("decision") == "deny")
        for rule in sorted(rules, key=_rule_priority)
        if {"read_file", "*"} & set(_as_strings(rule.get("toolName")))
    )
    yield ReadRules(patterns, form='{"file_path":"%s"}')
    for folder in folders:
        yield ReadRules(patterns, folder, '{"file_path":"%s"}')
        yield _ignore_file(folder, ".geminiignore")
        for file in (home.settings, folder / ".gemini/settings.json"):
            yield from _ignore_files(folder, _read_if_present(file), "customIgnoreFilePaths")


def codex(folders: Sequence[Path], env: Env) -> Iterator[ReadRules]:
    """Read Codex's chosen permission profiles."""
    own = _read_if_present(home_of("codex", env).settings, parse_toml)
    yield _codex_profile_rules(
        own.get("default_permissions"), object_at(own, "permissions"), folders
    )
    for folder in folders:
        project = _read_if_present(folder / ".codex/config.toml", parse_toml)
        chosen = project.get("default_permissions", own.get("default_permissions"))
        profiles = {**object_at(own, "permissions"), **object_at(project, "permissions")}
        yield _codex_profile_rules(chosen, profiles, folders)


def opencode(folders: Sequence[Path], env: Env) -> Iterator[ReadRules]:
    """Read opencode's read permissions from its files and variables."""
    names = ("config.json", "opencode.json", "opencode.jsonc")
    files = [home_of("opencode", env).folder / name for name in names]
    files += [Path(env["OPENCODE_CONFIG"])] if env.get("OPENCODE_CONFIG") else []
    own = [
        _OPENCODE_GUARD,
        *(each for file in files for each in _opencode_tables(_read_if_present(file))),
    ]
    own += _opencode_tables({"permission": _json_variable(env, "OPENCODE_PERMISSION")})
    own += _opencode_tables(_json_variable(env, "OPENCODE_CONFIG_CONTENT"))
    yield _opencode_rules(own, None)
    for folder in folders:
        yield _opencode_rules(own, folder)
        for place in (folder, folder / ".opencode"):
            for name in names[1:]:
                tables = _opencode_tables(_read_if_present(place / name))
                yield from (_opencode_rules(tables, folder), _opencode_rules(tables, None))


def kimi(folders: Sequence[Path], env: Env) -> Iterator[ReadRules]:
    """Read Kimi's deny rules for its Read tool."""
    files = [home_of("kimi", env).settings, *(f / ".kimi-code/local.toml" for f in folders)]
    for file in files:
        for rule in objects_at(
            object_at(_read_if_present(file, parse_toml), "permission"), "rules"
        ):
            found = re.fullmatch(r"Read(?:\((!?)(.+)\))?", str(rule.get("pattern")))
            if found and rule.get("decision") == "deny":
                regexes = _glob_regexes(found[2] or "/**", folders)
                if found[1]:
                    yield ReadRules(((_EVERYTHING, True), *((each, False) for each in regexes)))
                else:
                    yield ReadRules(tuple((each, True) for each in regexes))


def _read_if_present(file: Path, parse: Callable[[str], Any] = jsonc.loads) -> Json:
    return read_settings_strictly(file, parse) if file.is_file() else {}


def _json_variable(env: Env, name: str) -> Any:
    try:
        return jsonc.loads(env.get(name) or "{}")
    except ValueError as cause:
        raise AgentError("refused", f"{name} is not valid JSON.", "Correct it.") from cause


def _as_strings(value: object) -> list[str]:
    values = value if isinstance(value, list) else [value]
    return [each for each in values if isinstance(each, str)]


def _rule_priority(rule: Json) -> tuple[float, bool]:
    given = rule.get("priority")
    return given if isinstance(given, int | float) else 0, rule.get("decision") == "deny"


def _valid_regex(pattern: str) -> str:
    try:
        return re.compile(pattern).pattern
    except re.error as cause:
        problem = f"Parley cannot follow the rule {pattern!r}: {cause}."
        raise AgentError("refused", problem, "Write it more simply.") from cause


def _gitignore_patterns(base: Path, line: str) -> Iterator[tuple[str, bool]]:
    """A line of a .gitignore in `base`, as a pattern for whole paths and whether it denies."""
    from pathspec import GitIgnoreSpec

    try:
        patterns = GitIgnoreSpec.from_lines([line]).patterns
    except (ValueError, re.error):  # the agents pass over such a line too
        return
    for pattern in patterns:
        if pattern.regex:
            regex = re.sub(r"\(\?P<\w+>", "(?:", pattern.regex.pattern)
            rest = regex[1:] if regex.startswith("^") else f".*{regex}"
            yield f"^{re.escape(base.as_posix().rstrip('/'))}/{rest}", bool(pattern.include)


def _glob_regexes(text: str, folders: Sequence[Path]) -> list[str]:
    """The patterns for a glob that is absolute, from the home folder, or from the project."""
    path = Path.home() / text[2:] if text.startswith("~/") else Path(text)
    if path.anchor:
        below = path.relative_to(path.anchor).as_posix()
        places = [(Path(path.anchor), "/**" if below == "." else f"/{below}")]
    else:
        places = [(folder, "/**" if text == "." else text.removeprefix("./")) for folder in folders]
    return [regex for base, line in places for regex, _ in _gitignore_patterns(base, line)]


def _ignore_file(folder: Path, name: str) -> ReadRules:
    lines = read_text(folder / name).splitlines() if (folder / name).is_file() else []
    return ReadRules(
        tuple(pattern for line in lines for pattern in _gitignore_patterns(folder, line.strip()))
    )


def _ignore_files(folder: Path, settings: Json, key: str) -> Iterator[ReadRules]:
    for name in _as_strings(object_at(settings, "context", "fileFiltering").get(key)):
        yield _ignore_file(folder, name)


def _deny_rules(settings: Json, tools: str, base: Path, folders: Sequence[Path]) -> ReadRules:
    """Parse rules such as `Read(./.env)`. One leading slash means `base`, and two the root."""
    permissions = object_at(settings, "permissions")
    denied = _as_strings(permissions.get("deny")) + _as_strings(
        object_at(settings, "tools").get("exclude")
    )
    # Nobody is there to be asked about a file. Asking before every read singles none out.
    asked = [rule for rule in _as_strings(permissions.get("ask")) if "(" in rule]
    patterns: list[str] = []
    for rule in denied + asked:
        if found := re.fullmatch(rf"(?:{tools})(?:\((.+)\))?", rule.strip()):
            text = found[1] or "//**"
            if text.startswith("/") and not text.startswith("//"):
                patterns += (regex for regex, _ in _gitignore_patterns(base, text))
            else:
                patterns += _glob_regexes(text.removeprefix("/"), folders)
    return ReadRules(tuple((pattern, True) for pattern in patterns))


def _codex_profile_rules(
    name: object, profiles: Mapping[str, Any], folders: Sequence[Path]
) -> ReadRules:
    """Convert a Codex profile, which lists what may be read. The longest path decides."""
    entries: dict[str, object] = {}
    seen = []
    while isinstance(name, str) and name in profiles and name not in seen:
        seen.append(name)
        entries = dict(_codex_entries(object_at(profiles, name, "filesystem"), folders)) | entries
        name = object_at(profiles, name).get("extends")
    starts_closed = bool(seen) and name is None  # a built-in profile reads everything
    patterns = [(_EVERYTHING, True)] if starts_closed else []
    for path in sorted(entries, key=lambda path: ("*" in path, len(Path(path).parts))):
        denies = entries[path] in ("deny", "none")
        patterns += ((regex, denies) for regex in _glob_regexes(path, folders))
    return ReadRules(tuple(patterns))


def _codex_entries(
    filesystem: Mapping[str, Any], folders: Sequence[Path]
) -> Iterator[tuple[str, object]]:
    roots = [Path(glob.escape(str(folder))) for folder in folders]
    special = dict.fromkeys(_CODEX_PROJECT, roots) | {":root": [Path("/")]}
    for key, value in filesystem.items():
        for base in special.get(key, [Path(key).expanduser()] if key[:1] in "/~" else []):
            for below, access in (value if isinstance(value, dict) else {".": value}).items():
                yield str(base / below), access


def _opencode_tables(settings: Json) -> list[Json]:
    """Return the read permissions in one of opencode's config files, weakest first."""
    tables: list[Json] = []
    for given in (
        settings.get("permission"),
        object_at(settings, "agent", "build").get("permission"),
    ):
        permission = given if isinstance(given, dict) else {"*": given}
        values = filter(None, (permission.get("*"), permission.get("read")))
        tables += (value if isinstance(value, dict) else {"*": value} for value in values)
    return tables


def _opencode_rules(tables: Iterable[Json], base: Path | None) -> ReadRules:
    """Convert opencode's relative patterns or, without `base`, its absolute ones.

    In these patterns a star matches slashes too.
    """
    patterns = []
    for pattern, action in (entry for each in tables for entry in each.items()):
        text = re.sub(r"^(~|\$HOME)(?=/)", lambda _: Path.home().as_posix(), pattern)
        if Path(text).is_absolute() == (base is None):
            regex = re.escape(text).replace(r"\*", ".*").replace(r"\?", ".")
            patterns.append((f"^{regex}$", action == "deny" or (action == "ask" and text != "*")))
    return ReadRules(tuple(patterns), base)
