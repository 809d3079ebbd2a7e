"""MCP servers. A variable stays a variable, also for an agent that expands none."""

import re
from collections.abc import Callable
from typing import Any

from parley.convert.storing.outputs import Entry
from parley.convert.vocabulary import VARIABLE
from parley.convert.writing.job import Account, Job

Server = dict[str, Any]

_LOCAL, _REMOTE = ("command", "args", "env", "cwd"), ("url", "headers")
_FILTERS = ("includeTools", "excludeTools")


class _InexpressibleError(Exception):
    pass


def write(job: Job) -> None:
    for target in job.targets:
        taken: set[str] = set()
        for item in job.pack.of("server"):
            account = job.account(target, item)
            if item.path in target.servers:
                account.in_place(item.fields.keys() - {"disabled"})  # said in another file
                continue
            name, key = item.name, {"codex": "mcp_servers", "opencode": "mcp"}.get(target.name)
            if target.name == "codex":
                name = re.sub(r"[^\w-]", "_", name, flags=re.ASCII)
            if name in taken:
                account.skip("another server has the same name", warning=True)
                continue
            taken.add(name)
            account.named(name)
            account.carry("type")
            try:
                server = _server(account)
            except _InexpressibleError as reason:
                account.skip(str(reason), warning="disabled" not in item.fields)
            else:
                account.put(Entry(target.servers[0], (key or "mcpServers", name), server))


def _server(account: Account) -> Server:
    fields, target = account.item.fields, account.target.name
    transport = fields["type"]
    if ("command" if transport == "stdio" else "url") not in fields:
        raise _InexpressibleError("it has neither a command nor a URL")
    if (transport == "ws" and target != "claude") or (transport, target) == ("sse", "codex"):
        raise _InexpressibleError(f"it has no {transport} transport")
    server = _WRITERS[target](
        account, _take(account, *(_LOCAL if transport == "stdio" else _REMOTE))
    )
    if fields.get("disabled"):
        if target not in ("codex", "opencode", "kimi", "antigravity"):
            raise _InexpressibleError("it is switched off, and would be on there")
        account.carry("disabled")
        server |= {"disabled": True} if target == "antigravity" else {"enabled": False}
    return server


def _take(account: Account, *keys: str) -> Server:
    account.carry(*keys)
    return {key: account.item.fields[key] for key in keys if key in account.item.fields}


def _claude(account: Account, server: Server) -> Server:
    if server.pop("cwd", ".") != ".":
        account.drop("cwd", "not expressible", warning=True)
    return {"type": account.item.fields["type"], **server}


def _copilot(account: Account, server: Server) -> Server:
    tools = _take(account, "includeTools").get("includeTools", ["*"])
    required: Server = {"args": []} if "command" in server else {}
    return {"type": account.item.fields["type"], **required, **server, "tools": tools}


def _gemini(account: Account, server: Server) -> Server:
    server |= _take(account, "timeout", *_FILTERS)
    return server | ({"type": account.item.fields["type"]} if "url" in server else {})


def _qwen(account: Account, server: Server) -> Server:
    server = _respell(account, server, "${{{}}}") | _take(account, "timeout", *_FILTERS)
    return _rename(server, url="httpUrl") if account.item.fields["type"] == "http" else server


def _cursor(account: Account, server: Server) -> Server:
    server = _claude(account, _respell(account, server, "${{env:{}}}"))
    return server if "command" in server else _rename(server, type="")


def _opencode(account: Account, server: Server) -> Server:
    server = _rename(_respell(account, server, "{{env:{}}}"), env="environment")
    if "url" in server:
        return {"type": "remote", **server}
    command = [server.pop("command"), *server.pop("args", [])]
    return {"type": "local", "command": command, **server}


def _antigravity(account: Account, server: Server) -> Server:
    if VARIABLE.search(str(server)):
        text = "variables are kept, but only plugins' servers are known to expand them"
        account.adapt("", text, warning=True)
    return _rename(_respell(account, server, "${{{}}}"), url="serverUrl")


def _kimi(account: Account, server: Server) -> Server:
    if "command" in server:
        return _unexpanded(account, server)[0]  # the server inherits the whole environment
    server, token, named = _remote(account, server)
    for header in named:
        account.drop("headers", f"{header} cannot come from a variable", warning=True)
    sse = {"transport": "sse"} if account.item.fields["type"] == "sse" else {}
    return server | sse | ({"bearerTokenEnvVar": token} if token else {})


def _codex(account: Account, server: Server) -> Server:
    if "command" in server:
        server, variables = _unexpanded(account, server)
        server["env_vars"] = variables
    else:
        server, token, named = _remote(account, server)
        server |= {"bearer_token_env_var": token, "env_http_headers": named}
    server |= _take(account, *_FILTERS)
    if isinstance(account.item.fields.get("timeout"), int):
        server["tool_timeout_sec"] = _take(account, "timeout")["timeout"] / 1000
    names = {"includeTools": "enabled_tools", "excludeTools": "disabled_tools"}
    return {k: v for k, v in _rename(server, headers="http_headers", **names).items() if v}


def _rename(server: Server, **names: str) -> Server:
    return {names.get(key, key): value for key, value in server.items() if names.get(key, key)}


def _respell(account: Account, server: Server, form: str) -> Server:
    """For agents whose variables have no defaults."""

    def spell(field: str, value: Any) -> Any:
        if isinstance(value, dict):
            return {key: spell(field, inner) for key, inner in value.items()}
        if isinstance(value, list):
            return [spell(field, inner) for inner in value]
        for name, default in VARIABLE.findall(value):
            if default:
                account.adapt(field, f"{name} has no default there, so set it", warning=True)
        return VARIABLE.sub(lambda match: form.format(match[1]), value)

    return {field: spell(field, value) for field, value in server.items()}


def _unexpanded(account: Account, server: Server) -> tuple[Server, list[str]]:
    """A local server for an agent that expands nothing, and the variables that it must pass on."""
    env = server.pop("env", {})
    words = [server["command"], *server.get("args", [])]
    variables = [match[1] for text in (*words, *env.values()) for match in VARIABLE.finditer(text)]
    literal = {name: value for name, value in env.items() if not VARIABLE.search(value)}
    computed = [
        f"{name}={value}"
        for name, value in env.items()
        if name not in literal and value not in (f"${{{name}}}", f"${{{name}:-}}")
    ]
    if computed or any(map(VARIABLE.search, words)):
        # Assignments stay out of the server's argv, where other users could read them.
        exports = f"export {' '.join(map(_for_shell, computed))}; " if computed else ""
        script = f"{exports}exec {' '.join(map(_for_shell, words))}"
        server |= {"command": "sh", "args": ["-c", script]}
        account.adapt("command", "sh expands the variables, so Windows needs one", warning=True)
    elif variables:
        account.adapt("env", "variables are passed on from the agent's environment")
    if VARIABLE.search(server.get("cwd", "")):
        del server["cwd"]
        account.drop("cwd", "it cannot hold a variable", warning=True)
    return server | ({"env": literal} if literal else {}), list(dict.fromkeys(variables))


def _for_shell(word: str) -> str:
    def escape(text: str) -> str:
        return re.sub(r'[\\"$`]', r"\\\g<0>", text)

    first, *rest = VARIABLE.split(word)
    pieces = [escape(first)]
    for name, default, text in zip(rest[::3], rest[1::3], rest[2::3], strict=True):
        pieces += [f"${{{name}:-{escape(default)}}}" if default else f"${{{name}}}", escape(text)]
    return f'"{"".join(pieces)}"'


def _remote(account: Account, server: Server) -> tuple[Server, str, dict[str, str]]:
    """Without its variables, then the one for a bearer token, and those for whole headers."""
    if any(not default for _, default in VARIABLE.findall(server["url"])):
        raise _InexpressibleError("its URL needs a variable or holds a secret")
    if (url := VARIABLE.sub(r"\2", server["url"])) != server["url"]:
        account.adapt("url", "the variable's default is used", warning=True)
    token, named, literal = "", {}, {}
    for header, value in server.get("headers", {}).items():
        bearer = header.lower() == "authorization" and value.startswith("Bearer ")
        if variable := VARIABLE.fullmatch(value.removeprefix("Bearer ") if bearer else value):
            if variable[2]:
                account.adapt("headers", f"{variable[1]} has no default there", warning=True)
            if bearer:
                token = variable[1]
            else:
                named[header] = variable[1]
        elif VARIABLE.search(value):
            account.drop("headers", f"{header} cannot mix text and a variable", warning=True)
        else:
            literal[header] = value
    return {"url": url} | ({"headers": literal} if literal else {}), token, named


_WRITERS: dict[str, Callable[[Account, Server], Server]] = {
    "claude": _claude,
    "gemini": _gemini,
    "codex": _codex,
    "antigravity": _antigravity,
    "opencode": _opencode,
    "cursor": _cursor,
    "kimi": _kimi,
    "qwen": _qwen,
    "copilot": _copilot,
}
