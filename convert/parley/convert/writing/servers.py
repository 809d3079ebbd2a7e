"""MCP servers. A variable stays a variable, also for an agent that expands none."""

import re
from typing import Any

from parley.convert.spec import Fields
from parley.convert.storing.outputs import Entry
from parley.convert.vocabulary import VARIABLE, for_shell, variable_names
from parley.convert.writing.job import Account, Job

_LOCAL, _REMOTE = ("command", "args", "env", "cwd"), ("url", "headers")
FILTERS = ("includeTools", "excludeTools")
_SET_BY_THE_SOURCE = re.compile(
    r"\$\{(?:CLAUDE_PLUGIN_\w+|workspaceFolderBasename|extensionPath|\w+\.[\w.]+|[a-z]+:\w[\w.-]*)\}"
    r"|\{file:[^{}]+\}"
)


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
            form = target.spec.servers
            name = re.sub(form.not_in_names, "_", item.name) if form.not_in_names else item.name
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
                keys = (form.key, name)
                account.put(Entry(target.servers[0], keys, server, keeps_additions=True))


def _server(account: Account) -> Fields:
    fields = account.item.fields
    form = account.spec.servers
    transport = fields["type"]
    if ("command" if transport == "stdio" else "url") not in fields:
        raise _InexpressibleError("it has neither a command nor a URL")
    if unknown := _SET_BY_THE_SOURCE.search(str(fields)):
        raise _InexpressibleError(f"only the source can fill in {unknown[0]}")
    if transport not in form.transports:
        raise _InexpressibleError(f"it has no {transport} transport")
    server = form.entry(account, take(account, *(_LOCAL if transport == "stdio" else _REMOTE)))
    if fields.get("disabled"):
        if not form.switched_off:
            raise _InexpressibleError("it is switched off, and would be on there")
        account.carry("disabled")
        server |= form.switched_off
    return server


def take(account: Account, *keys: str) -> Fields:
    account.carry(*keys)
    return {key: account.item.fields[key] for key in keys if key in account.item.fields}


def without_cwd(account: Account, server: Fields) -> Fields:
    if server.pop("cwd", ".") != ".":
        account.drop("cwd", "not expressible", warning=True)
    return {"type": account.item.fields["type"], **server}


def rename(server: Fields, **names: str) -> Fields:
    return {names.get(key, key): value for key, value in server.items() if names.get(key, key)}


def respell(account: Account, server: Fields, form: str) -> Fields:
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


def unexpanded(account: Account, server: Fields) -> tuple[Fields, list[str]]:
    """A local server for an agent that expands nothing, and the variables that it must pass on."""
    env = server.pop("env", {})
    words = [server["command"], *server.get("args", [])]
    variables = [name for text in (*words, *env.values()) for name in variable_names(text)]
    literal = {name: value for name, value in env.items() if not VARIABLE.search(value)}
    computed = [
        f"{name}={value}"
        for name, value in env.items()
        if name not in literal and value not in (f"${{{name}}}", f"${{{name}:-}}")
    ]
    if computed or any(map(VARIABLE.search, words)):
        # Assignments stay out of the server's argv, where other users could read them.
        exports = f"export {' '.join(map(for_shell, computed))}; " if computed else ""
        script = f"{exports}exec {' '.join(map(for_shell, words))}"
        server |= {"command": "sh", "args": ["-c", script]}
        account.adapt("command", "sh expands the variables, so Windows needs one", warning=True)
    elif variables:
        account.adapt("env", "variables are passed on from the agent's environment")
    if VARIABLE.search(server.get("cwd", "")):
        del server["cwd"]
        account.drop("cwd", "it cannot hold a variable", warning=True)
    return server | ({"env": literal} if literal else {}), list(dict.fromkeys(variables))


def remote(account: Account, server: Fields) -> tuple[Fields, str, dict[str, str]]:
    """Without its variables, then the one for a bearer token, and those for whole headers."""
    defaults = [default for _, default in VARIABLE.findall(server["url"])]
    if not all(defaults) or any(map(VARIABLE.search, defaults)):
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
