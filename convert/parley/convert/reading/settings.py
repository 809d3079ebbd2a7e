"""Reading MCP servers, hooks and permissions from settings files."""

import ast
import itertools
import json
import re
from collections.abc import Callable, Iterable, Iterator
from fnmatch import fnmatchcase
from typing import Any, TypeVar

from parley.convert.pack import Item, Note, Pack, Problem, left_out_item, why_dropped
from parley.convert.secrets import replace_with_variables
from parley.convert.spec import ConfigSpec, HookFormat
from parley.convert.storing.lock_file import LockEntries
from parley.convert.storing.outputs import SettingOutput
from parley.convert.vocabulary import PLUGIN_ROOT, ToolRule, parse_tool_rule
from parley.core.editing import parse_settings
from parley.core.errors import UsageError

T = TypeVar("T")

_SERVER_FIELDS = {
    "environment": "env",
    "httpUrl": "url",
    "http_headers": "headers",
    "enabled_tools": "includeTools",
    "disabled_tools": "excludeTools",
}
# Placeholders that an agent or an editor fills in, and what says the same to every agent.
_FOLDERS = {
    "${workspaceFolder}": ".",
    "${workspaceRoot}": ".",
    "${CLAUDE_PROJECT_DIR}": ".",
    "${CLAUDE_PROJECT_DIR:-.}": ".",
    "${userHome}": "${HOME}",
    "${pathSeparator}": "/",
    "${/}": "/",
}
_RESTRICTING_KEY = re.compile(
    r"(?i)sandbox|approval|disable|exclude|allow|permission|policy|security|(?:mode|tools|mcp|core)$"
)
_IGNORED_KEYS = {"$schema", "version", "disabledMcpjsonServers"}


def read_items(
    pack: Pack, path: str, values: dict[str, Any], generated: LockEntries, plugin: str = ""
) -> list[Item]:
    """Turn a settings file's `values` into items. `plugin` is the folder of its plugin, if any."""
    file = SettingsReader(pack, pack.source.spec, path, generated, plugin)
    source = pack.source.source_format
    found: list[Item] = []
    for key, value in values.items():
        if key in source.server_keys:
            found += file.entries(key, value, file.server)
        elif key == "hooks" and pack.source.spec.hooks:
            found += file.entries(key, value, file.hooks)
        elif key in source.permission_keys:
            found += source.read_permissions(file, key, value)
        elif key not in _IGNORED_KEYS:
            found.append(file.setting(key))
    return found


def prefix_rules(path: str, text: str) -> list[Item]:
    """Read Codex's permission rules. They are Starlark, which Python can parse without running."""
    decisions = {"allow": "allow", "prompt": "ask", "forbidden": "deny"}
    found = []
    try:
        for call in ast.walk(ast.parse(text)):
            if isinstance(call, ast.Call) and ast.unparse(call.func) == "prefix_rule":
                given = {word.arg: ast.literal_eval(word.value) for word in call.keywords}
                choices = [[word] if isinstance(word, str) else word for word in given["pattern"]]
                decision = decisions[given.get("decision", "allow")]
                found += [
                    permission_item(path, decision, ToolRule("Bash", f"{' '.join(words)} *"))
                    for words in itertools.islice(itertools.product(*choices), 1000)
                ]
    except (SyntaxError, ValueError, KeyError, TypeError) as cause:
        raise UsageError(f"{path} holds more than plain prefix_rule calls.") from cause
    return found


def mark_disabled(pack: Pack) -> None:
    """Mark the servers and hooks that another of the source's settings turns off."""
    path = pack.source.hooks[0]
    try:
        values = parse_settings(path, pack.tree.read_text(path))
    except UsageError:  # there is no such file, or the reader has said what is wrong
        return

    def inside(table: str, key: str) -> Any:
        return values[table].get(key) if isinstance(values.get(table), dict) else None

    def matches(name: str, globs: object) -> bool:
        return isinstance(globs, list) and any(fnmatchcase(name, str(glob)) for glob in globs)

    refused = (values.get("disabledMcpjsonServers"), inside("mcp", "excluded"))
    allowed = inside("mcp", "allowed") or ["*"]
    for server in pack.items_of("server"):
        is_refused = any(matches(server.name, names) for names in refused)
        if is_refused or not matches(server.name, allowed):
            server.fields["disabled"] = True
    all_off = values.get("disableAllHooks") is True or inside("hooksConfig", "enabled") is False
    off = inside("hooksConfig", "disabled")
    for hook in pack.items_of("hook"):
        name = hook.fields.get("name") or hook.fields.get("command")
        if all_off or (isinstance(off, list) and name in off):
            hook.fields["disabled"] = True


def _is_duration(value: object) -> bool:
    return isinstance(value, int | float) and 0 <= value < 10**12


def permission_item(path: str, decision: str, what: ToolRule) -> Item:
    return Item("permission", f"{decision} {what}", path, {"decision": decision, "rule": what})


class SettingsReader:
    """Reads the entries of one settings file, which is in the format of `spec`."""

    def __init__(
        self, pack: Pack, spec: ConfigSpec, path: str, generated: LockEntries, plugin: str = ""
    ) -> None:
        self._folders = _FOLDERS | {PLUGIN_ROOT: plugin or "."}
        self.path = path
        self._pack = pack
        self._spec = spec
        self._generated = generated.get(path, {})

    def setting(self, key: str) -> Item:
        """Make a left-out item for a setting that only the source has."""
        restricts = _RESTRICTING_KEY.search(key) is not None
        reason = why_dropped("it is a setting that Parley does not convert", restricts=restricts)
        return left_out_item(self.path, reason, name=key, warning=restricts)

    def entries(
        self, key: str, table: object, read: Callable[[str, str, Any], Iterable[Item]]
    ) -> Iterator[Item]:
        """Call `read` on each entry of a table. A bad entry is reported, and the rest are read."""
        for name, given in self.expect(dict, table, key).items():
            try:
                yield from list(read(key, name, given))
            except UsageError as error:
                self._pack.problems.append(Problem(self.path, str(error)))
                self._pack.is_complete = False
                yield left_out_item(self.path, "it cannot be read", name=f"{key}.{name}")

    def server(self, key: str, name: str, given: object) -> Iterator[Item]:
        if not self.is_generated((key, name), given):
            fields = self._server_fields(self.expect(dict, given, f"{key}.{name}"), name)
            server = Item("server", name, self.path, fields)
            for table in ("env", "headers"):
                nulls = [label for label, value in fields.get(table, {}).items() if value is None]
                for label in nulls:
                    del fields[table][label]
                    server.notes.append(
                        Note("adapted", table, f"{label} is null, so it is not set", warning=True)
                    )
            replace_with_variables(server, is_private=self._pack.is_exposed(self.path))
            yield server

    def hooks(self, key: str, event: str, groups: object) -> Iterator[Item]:
        where = f"{key}.{event}"
        hook_format = self._spec.hooks
        assert hook_format
        if not isinstance(groups, list) and event not in hook_format.events.values():
            yield self.setting(where)
            return
        for group in self.expect(list, groups, where):
            if not self.is_generated((key, event), group, in_list=True):
                handlers = self.expect(dict, group, where).get("hooks", [group])
                for handler in self.expect(list, handlers, where):
                    yield self._hook_item(
                        hook_format, event, group.get("matcher"), self.expect(dict, handler, where)
                    )

    def permissions(
        self, key: str, table: object, *, command: Callable[[str], str] = str
    ) -> Iterator[Item]:
        """Read lists of rules, by decision. `command` rewrites a shell rule's pattern."""
        decisions = {"allowed": "allow", "confirmationRequired": "ask", "exclude": "deny"}
        decisions |= {decision: decision for decision in decisions.values()}
        for name, members in self.expect(dict, table, key).items():
            if name not in decisions:
                yield self.setting(f"{key}.{name}")
                continue
            for text in self.expect(list, members, f"{key}.{name}"):
                if text is not None and not self.is_generated((key, name), text, in_list=True):
                    own, pattern = parse_tool_rule(str(text))
                    tool = self._spec.tools.to_pack(own)
                    pattern = command(pattern) if tool == "Bash" and pattern else pattern
                    yield permission_item(self.path, decisions[name], ToolRule(tool, pattern))

    def _hook_item(
        self, hook_format: HookFormat, event: str, matcher: object, handler: dict[str, Any]
    ) -> Item:
        event = {own: common for common, own in hook_format.events.items()}.get(event, event)
        fields = {**handler, "event": event}
        fields.pop("matcher", None)
        if matcher and matcher not in ("*", ".*"):
            fields["matcher"] = "|".join(map(self._spec.tools.to_pack, str(matcher).split("|")))
        if "timeout" in fields:
            if not _is_duration(fields["timeout"]):
                raise UsageError(f"A timeout of hooks.{event} in {self.path} is not a number.")
            fields["timeout"] /= hook_format.units_per_second
        return Item("hook", f"{event} {fields.get('matcher', '')}".strip(), self.path, fields)

    def _server_fields(self, given: dict[str, Any], name: str) -> dict[str, Any]:
        fields = {_SERVER_FIELDS.get(k, k): v for k, v in given.items() if v not in (None, [], {})}
        if isinstance(fields.get("command"), list):
            fields["command"], *fields["args"] = fields["command"]
        enabled = fields.pop("enabled", True)
        disabled = fields.pop("disabled", False)
        allows_no_tool = [] in (given.get("enabled_tools"), given.get("includeTools"))
        if disabled or not enabled or allows_no_tool:
            fields["disabled"] = True
        for key in {"command", "url", "cwd"} & fields.keys():
            fields[key] = self._server_text(fields[key])
        if "args" in fields:
            fields["args"] = list(
                map(self._server_text, self.expect(list, fields["args"], f"{name}.args"))
            )
        for key in {"env", "headers"} & fields.keys():
            pairs = self.expect(dict, fields[key], f"{name}.{key}").items()
            fields[key] = {
                label: value if value is None else self._server_text(value)
                for label, value in pairs
            }
        self._check_limits(fields, name)
        if read := self._spec.servers.read:
            read(self, name, given, fields)
        if fields.get("type") not in ("sse", "ws"):
            fields["type"] = "stdio" if "command" in fields else "http"
        return fields

    def _check_limits(self, fields: dict[str, Any], name: str) -> None:
        """Check the types of the fields that are copied unchanged, so the target's file loads."""
        for key in sorted({"includeTools", "excludeTools"} & fields.keys()):
            self.expect(list, fields[key], f"{name}.{key}")
        for key in sorted({"timeout", "tool_timeout_sec"} & fields.keys()):
            if not _is_duration(fields[key]):
                raise UsageError(f"{name}.{key} in {self.path} is not a number.")

    def _server_text(self, value: object) -> str:
        """Turn a server's value into text, with its variables written as `${NAME}`."""
        if value is None:
            raise UsageError(f"A server in {self.path} has null among its arguments.")
        text = value if isinstance(value, str) else json.dumps(value, default=str)
        for variable, folder in self._folders.items():
            text = text.replace(variable, folder)
        text = re.sub(r"\$\{env:(\w+)\}", r"${\1}", text)
        variable_pattern = self._spec.servers.variable_pattern
        return re.sub(variable_pattern, r"${\1}", text) if variable_pattern else text

    def is_generated(self, keys: tuple[str, ...], value: object, *, in_list: bool = False) -> bool:
        """Whether Parley wrote this entry, from another pack."""
        return (
            bool(self._generated)
            and SettingOutput(self.path, keys, value, in_list).part in self._generated
        )

    def expect(self, shape: type[T], value: object, where: str) -> T:
        """Return `value`, or raise if it is not of the type `shape`."""
        if not isinstance(value, shape):
            noun = "a list" if shape is list else "a table of keys"
            raise UsageError(f"{where} in {self.path} is not {noun}.")
        return value
