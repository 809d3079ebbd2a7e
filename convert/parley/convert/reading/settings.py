"""MCP servers, hooks and permissions: the entries of settings files."""

import ast
import itertools
import json
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from posixpath import dirname
from typing import Any, TypeVar

from parley.convert.pack import Item, Pack, Problem, other
from parley.convert.secrets import replace_with_variables
from parley.convert.storing.outputs import Entry
from parley.convert.storing.record import Marks
from parley.convert.vocabulary import EVENTS, PLUGIN_ROOT, TOOLS, Rule, event_from, rule, tool_from
from parley.core.editing import parse_settings
from parley.core.errors import UsageError

T = TypeVar("T")

_SERVER_KEYS = ("mcpServers", "mcp_servers", "mcp")
_SERVER_FIELDS = {
    "environment": "env",
    "httpUrl": "url",
    "http_headers": "headers",
    "enabled_tools": "includeTools",
    "disabled_tools": "excludeTools",
}
_VARIABLES = {
    "cursor": r"\$\{env:(\w+)\}",
    "opencode": r"\{env:(\w+)\}",
    "gemini": r"\$([A-Za-z_]\w*)",
    "qwen": r"\$([A-Za-z_]\w*)",
}
_FOLDERS = {"${workspaceFolder}": ".", "${userHome}": "${HOME}"}
_GUARDS = re.compile(
    r"(?i)sandbox|approval|disable|exclude|allow|permission|policy|security|(?:mode|tools|mcp|core)$"
)
_BOOKKEEPING = {"$schema", "version", "disabledMcpjsonServers"}


def items(pack: Pack, path: str, values: dict[str, Any], generated: Marks) -> list[Item]:
    file = _File(pack, path, generated)
    found: list[Item] = []
    for key, value in values.items():
        if key in _SERVER_KEYS and (key != "mcp" or file.source == "opencode"):
            found += file.entries(key, value, file.server)
        elif key == "hooks" and file.source in EVENTS:
            found += file.entries(key, value, file.hooks)
        elif key in ("permissions", "permission") or (key, file.source) == ("tools", "gemini"):
            found += file.permissions(key, value)
        elif key not in _BOOKKEEPING:
            found.append(file.setting(key))
    return found


def switch_off(pack: Pack) -> None:
    """Claude Code's settings, not its list of servers, say which are off."""
    with suppress(UsageError, TypeError):  # the reader has said what is wrong
        path = pack.source.hooks[0] if pack.source.name == "claude" else ""
        off = parse_settings(path, pack.tree.text(path)).get("disabledMcpjsonServers", ())
        for server in pack.of("server"):
            if server.name in off:
                server.fields["disabled"] = True


def prefix_rules(path: str, text: str) -> list[Item]:
    """Codex's rules are Starlark, whose calls Python can parse without running them."""
    decisions = {"allow": "allow", "prompt": "ask", "forbidden": "deny"}
    found = []
    try:
        for call in ast.walk(ast.parse(text)):
            if isinstance(call, ast.Call) and ast.unparse(call.func) == "prefix_rule":
                given = {word.arg: ast.literal_eval(word.value) for word in call.keywords}
                choices = [[word] if isinstance(word, str) else word for word in given["pattern"]]
                decision = decisions[given.get("decision", "allow")]
                found += [
                    _permission(path, decision, Rule("Bash", f"{' '.join(words)} *"))
                    for words in itertools.islice(itertools.product(*choices), 1000)
                ]
    except (SyntaxError, ValueError, KeyError, TypeError) as cause:
        raise UsageError(f"{path} holds more than plain prefix_rule calls.") from cause
    return found


def _is_duration(value: object) -> bool:
    return isinstance(value, int | float) and 0 <= value < 10**12


def _permission(path: str, decision: str, what: Rule) -> Item:
    return Item("permission", f"{decision} {what}", path, {"decision": decision, "rule": what})


class _File:
    def __init__(self, pack: Pack, path: str, generated: Marks) -> None:
        self._pack, self.source, self.path = pack, pack.source.name, path
        self._generated = generated.get(path, {})

    def setting(self, key: str) -> Item:
        guards = _GUARDS.search(key) is not None
        reason = "it is a setting of the source's own" + ", so it does not restrict there" * guards
        return other(self.path, reason, name=key, warning=guards)

    def entries(
        self, key: str, table: object, read: Callable[[str, str, Any], Iterable[Item]]
    ) -> Iterator[Item]:
        """One entry that is wrong does not cost the others."""
        for name, given in self._expect(dict, table, key).items():
            try:
                yield from list(read(key, name, given))
            except UsageError as error:
                self._pack.problems.append(Problem(self.path, str(error)))
                self._pack.whole = False
                yield other(self.path, "it cannot be read", name=f"{key}.{name}")

    def server(self, key: str, name: str, given: object) -> Iterator[Item]:
        if not self._is_generated((key, name), given):
            fields = self._server(self._expect(dict, given, f"{key}.{name}"), name)
            server = Item("server", name, self.path, fields)
            replace_with_variables(server, is_private=self._pack.is_exposed(self.path))
            yield server

    def hooks(self, key: str, event: str, groups: object) -> Iterator[Item]:
        where = f"{key}.{event}"
        if not isinstance(groups, list) and event not in EVENTS[self.source].values():
            yield self.setting(where)
            return
        for group in self._expect(list, groups, where):
            if not self._is_generated((key, event), group, in_list=True):
                handlers = self._expect(dict, group, where).get("hooks", [group])
                for handler in self._expect(list, handlers, where):
                    yield self._hook(
                        event, group.get("matcher"), self._expect(dict, handler, where)
                    )

    def permissions(self, key: str, table: object) -> Iterator[Item]:
        if self.source == "opencode":
            yield from self._opencode_permissions({"*": table} if isinstance(table, str) else table)
            return
        decisions = {"allowed": "allow", "confirmationRequired": "ask", "exclude": "deny"}
        decisions |= {decision: decision for decision in decisions.values()}
        for name, members in self._expect(dict, table, key).items():
            if name not in decisions:
                yield self.setting(f"{key}.{name}")
                continue
            for text in self._expect(list, members, f"{key}.{name}"):
                if not self._is_generated((key, name), text, in_list=True):
                    yield _permission(self.path, decisions[name], self._rule(str(text)))

    def _opencode_permissions(self, table: object) -> Iterator[Item]:
        for name, given in self._expect(dict, table, "permission").items():
            if self._is_generated(("permission", name), given):
                continue
            tools = [tool for tool, own in TOOLS["opencode"].items() if name in (own, "*")]
            for pattern, decision in (given if isinstance(given, dict) else {"*": given}).items():
                if not tools or decision not in ("allow", "ask", "deny"):
                    yield self.setting(f"permission.{name}")
                    continue
                for tool in tools:
                    yield _permission(self.path, decision, rule(f"{tool}({pattern})"))

    def _rule(self, text: str) -> Rule:
        name, pattern = rule(text)
        tool = tool_from(self.source, name)
        if self.source == "cursor" and tool == "Bash":
            command, colon, words = pattern.partition(":")
            return Rule(tool, f"{command} {words}" if colon else pattern and f"{command} *")
        prefix = self.source == "gemini" and tool == "Bash" and pattern
        return Rule(tool, f"{pattern} *" if prefix else pattern)

    def _hook(self, event: str, matcher: object, handler: dict[str, Any]) -> Item:
        event = event_from(self.source, event)
        fields = {**handler, "event": event}
        fields.pop("matcher", None)
        if matcher and matcher not in ("*", ".*"):
            fields["matcher"] = "|".join(tool_from(self.source, n) for n in str(matcher).split("|"))
        if "timeout" in fields:
            if not _is_duration(fields["timeout"]):
                raise UsageError(f"A timeout of hooks.{event} in {self.path} is not a number.")
            fields["timeout"] /= 1000 if self.source == "gemini" else 1
        return Item("hook", f"{event} {fields.get('matcher', '')}".strip(), self.path, fields)

    def _server(self, given: dict[str, Any], name: str) -> dict[str, Any]:
        fields = {_SERVER_FIELDS.get(k, k): v for k, v in given.items() if v not in (None, [], {})}
        if isinstance(fields.get("command"), list):
            fields["command"], *fields["args"] = fields["command"]
        enabled, disabled = fields.pop("enabled", True), fields.pop("disabled", False)
        if disabled or not enabled or [] in (given.get("enabled_tools"), given.get("includeTools")):
            fields["disabled"] = True
        for key in {"command", "url", "cwd"} & fields.keys():
            fields[key] = self._text(fields[key])
        if "args" in fields:
            fields["args"] = list(
                map(self._text, self._expect(list, fields["args"], f"{name}.args"))
            )
        for key in {"env", "headers"} & fields.keys():
            pairs = self._expect(dict, fields[key], f"{name}.{key}").items()
            fields[key] = {label: self._text(value) for label, value in pairs}
        self._check_limits(fields, name)
        if self.source == "codex":
            self._codex_variables(fields, name)
        sse = self.source == "qwen" and "url" in given and "type" not in given
        if fields.get("type") not in ("sse", "ws"):
            fields["type"] = "stdio" if "command" in fields else "sse" if sse else "http"
        return fields

    def _check_limits(self, fields: dict[str, Any], name: str) -> None:
        """These are copied as they are, into files whose other settings must still load."""
        for key in sorted({"includeTools", "excludeTools"} & fields.keys()):
            self._expect(list, fields[key], f"{name}.{key}")
        for key in sorted({"timeout", "tool_timeout_sec"} & fields.keys()):
            if not _is_duration(fields[key]):
                raise UsageError(f"{name}.{key} in {self.path} is not a number.")

    def _codex_variables(self, fields: dict[str, Any], name: str) -> None:
        def extend(key: str, pairs: dict[str, str]) -> None:
            if pairs:
                fields[key] = fields.get(key, {}) | pairs

        passed = self._expect(list, fields.pop("env_vars", []), f"{name}.env_vars")
        extend("env", {str(variable): f"${{{variable}}}" for variable in passed})
        named = self._expect(dict, fields.pop("env_http_headers", {}), f"{name}.env_http_headers")
        extend("headers", {header: f"${{{variable}}}" for header, variable in named.items()})
        if token := fields.pop("bearer_token_env_var", None):
            extend("headers", {"Authorization": f"Bearer ${{{token}}}"})
        if "tool_timeout_sec" in fields:
            fields["timeout"] = round(fields.pop("tool_timeout_sec") * 1000)

    def _text(self, value: object) -> str:
        text = value if isinstance(value, str) else json.dumps(value, default=str)
        plugin = dirname(self.path.replace(".claude-plugin/", "")) or "."
        for variable, folder in (_FOLDERS | {PLUGIN_ROOT: plugin}).items():
            text = text.replace(variable, folder)
        return (
            re.sub(_VARIABLES[self.source], r"${\1}", text) if self.source in _VARIABLES else text
        )

    def _is_generated(self, keys: tuple[str, ...], value: object, *, in_list: bool = False) -> bool:
        return (
            bool(self._generated) and Entry(self.path, keys, value, in_list).part in self._generated
        )

    def _expect(self, shape: type[T], value: object, where: str) -> T:
        if not isinstance(value, shape):
            noun = "a list" if shape is list else "a table of keys"
            raise UsageError(f"{where} in {self.path} is not {noun}.")
        return value
