"""Converting MCP servers. A variable stays a variable, even for an agent that expands none."""

import re
from functools import partial
from typing import Any

from parley.convert.reading.settings import SettingsReader
from parley.convert.spec import Fields
from parley.convert.storing.outputs import SettingOutput
from parley.convert.vocabulary import VARIABLE, quote_keeping_variables, variable_names
from parley.convert.writing.job import ConversionJob, ItemReport
from parley.core.errors import UsageError

_LOCAL = ("command", "args", "env", "cwd")
_REMOTE = ("url", "headers")
TOOL_FILTERS = ("includeTools", "excludeTools")
_SET_BY_THE_SOURCE = re.compile(
    r"\$\{(?:CLAUDE_PLUGIN_\w+|workspaceFolderBasename|extensionPath|\w+\.[\w.]+|[a-z]+:\w[\w.-]*)\}"
    r"|\{file:[^{}]+\}"
)


class _CannotConvertError(Exception):
    """A server cannot be written for a target. The message says why."""


def write(job: ConversionJob) -> None:
    """Convert each server for each target, or report why it is left out."""
    for target in job.targets:
        taken: set[str] = set()
        for item in job.pack.items_of("server"):
            report = job.new_report(target, item)
            if item.path in target.servers:
                report.mark_read_in_place(item.fields.keys() - {"disabled"})  # said in another file
                continue
            server_format = target.spec.servers
            name = (
                re.sub(server_format.invalid_name_characters, "_", item.name)
                if server_format.invalid_name_characters
                else item.name
            )
            if name in taken:
                report.leave_out("another server has the same name", warning=True)
                continue
            taken.add(name)
            report.note_name(name)
            report.mark_carried("type")
            try:
                server = _server_entry(report)
            except _CannotConvertError as reason:
                report.leave_out(str(reason), warning="disabled" not in item.fields)
            else:
                keys = (server_format.key, name)
                is_same = partial(_is_same_server, report, server)
                report.add_output(
                    SettingOutput(
                        target.servers[0], keys, server, keeps_additions=True, is_same=is_same
                    )
                )


def _is_same_server(report: ItemReport, ours: Fields, theirs: Any) -> bool:
    """Whether the user's entry starts the same server as ours, and has each of its limits."""
    item = report.item
    file = SettingsReader(report.job.pack, report.spec, item.path, {})
    try:
        wanted, given = (
            _comparable(next(file.server("", item.name, entry)).fields) for entry in (ours, theirs)
        )
    except UsageError:
        return False
    if "url" in given and report.spec.servers.transport_of(theirs) not in (
        None,
        item.fields["type"],
    ):
        return False
    variables = [match[0] for match in VARIABLE.finditer(str(given)) if match[0] in str(theirs)]
    if any(variable not in str(ours) for variable in variables):
        return False  # the target may not expand it
    # Where a secret was not copied, the user's entry may hold it as the source does.
    choices = [wanted] if variables else [wanted, _comparable(item.fields)]
    keys = {*_LOCAL, *_REMOTE, *wanted}
    return any(all(given.get(key) == fields.get(key) for key in keys) for fields in choices)


def _comparable(fields: Fields) -> Fields:
    """What a server's fields say, less the order of its tools and the case of its headers."""
    keys = (*_LOCAL, *_REMOTE, "timeout", "disabled")
    kept: Fields = {"cwd": "."} | {key: fields[key] for key in keys if fields.get(key)}
    kept["headers"] = {name.lower(): value for name, value in fields.get("headers", {}).items()}
    return kept | {key: set(map(str, fields[key])) for key in TOOL_FILTERS if key in fields}


def _server_entry(report: ItemReport) -> Fields:
    fields = report.item.fields
    server_format = report.spec.servers
    transport = fields["type"]
    if ("command" if transport == "stdio" else "url") not in fields:
        raise _CannotConvertError("it has neither a command nor a URL")
    if unknown := _SET_BY_THE_SOURCE.search(str(fields)):
        raise _CannotConvertError(f"only the source can fill in {unknown[0]}")
    if transport not in server_format.transports:
        raise _CannotConvertError(f"it has no {transport} transport")
    server = server_format.entry(
        report, carry_fields(report, *(_LOCAL if transport == "stdio" else _REMOTE))
    )
    if fields.get("disabled"):
        if not server_format.disabled_fields:
            raise _CannotConvertError("it is switched off, and would be on there")
        report.mark_carried("disabled")
        server |= server_format.disabled_fields
    return server


def carry_fields(report: ItemReport, *keys: str) -> Fields:
    """Mark the server's fields `keys` as carried, and return those that it has."""
    report.mark_carried(*keys)
    return {key: report.item.fields[key] for key in keys if key in report.item.fields}


def without_cwd(report: ItemReport, server: Fields) -> Fields:
    """A server's entry for an agent that takes a `type` and no `cwd`."""
    if server.pop("cwd", ".") != ".":
        report.mark_dropped("cwd", "not expressible", warning=True)
    return {"type": report.item.fields["type"], **server}


def rename_keys(server: Fields, **names: str) -> Fields:
    """Rename an entry's keys. A key whose new name is empty is removed."""
    return {names.get(key, key): value for key, value in server.items() if names.get(key, key)}


def rewrite_variables(report: ItemReport, server: Fields, template: str) -> Fields:
    """Write each variable with `template`, for an agent whose variables have no defaults."""

    def rewrite(field: str, value: Any) -> Any:
        if isinstance(value, dict):
            return {key: rewrite(field, inner) for key, inner in value.items()}
        if isinstance(value, list):
            return [rewrite(field, inner) for inner in value]
        for name, default in VARIABLE.findall(value):
            if default:
                report.mark_adapted(field, f"{name} has no default there, so set it", warning=True)
        return VARIABLE.sub(lambda match: template.format(match[1]), value)

    return {field: rewrite(field, value) for field, value in server.items()}


def local_without_variables(report: ItemReport, server: Fields) -> tuple[Fields, list[str]]:
    """Rewrite a local server for an agent that expands no variables, using `sh` if needed.

    Also return the names of the variables that the agent must pass on.
    """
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
        exports = f"export {' '.join(map(quote_keeping_variables, computed))}; " if computed else ""
        script = f"{exports}exec {' '.join(map(quote_keeping_variables, words))}"
        server |= {"command": "sh", "args": ["-c", script]}
        report.mark_adapted(
            "command", "sh expands the variables, so Windows needs one", warning=True
        )
    elif variables:
        report.mark_adapted("env", "variables are passed on from the agent's environment")
    if VARIABLE.search(server.get("cwd", "")):
        del server["cwd"]
        report.mark_dropped("cwd", "it cannot hold a variable", warning=True)
    return server | ({"env": literal} if literal else {}), list(dict.fromkeys(variables))


def remote_without_variables(
    report: ItemReport, server: Fields
) -> tuple[Fields, str, dict[str, str]]:
    """Rewrite a remote server for an agent that expands no variables.

    Return the entry, the bearer token's variable, and the variable of each header that is one.
    """
    defaults = [default for _, default in VARIABLE.findall(server["url"])]
    if not all(defaults) or any(map(VARIABLE.search, defaults)):
        raise _CannotConvertError("its URL needs a variable or holds a secret")
    if (url := VARIABLE.sub(r"\2", server["url"])) != server["url"]:
        report.mark_adapted("url", "the variable's default is used", warning=True)
    token = ""
    named = {}
    literal = {}
    for header, value in server.get("headers", {}).items():
        bearer = header.lower() == "authorization" and value.startswith("Bearer ")
        if variable := VARIABLE.fullmatch(value.removeprefix("Bearer ") if bearer else value):
            if variable[2]:
                report.mark_adapted("headers", f"{variable[1]} has no default there", warning=True)
            if bearer:
                token = variable[1]
            else:
                named[header] = variable[1]
        elif VARIABLE.search(value):
            report.mark_dropped("headers", f"{header} cannot mix text and a variable", warning=True)
        else:
            literal[header] = value
    return {"url": url} | ({"headers": literal} if literal else {}), token, named
