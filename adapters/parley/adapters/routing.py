"""Translating a `Route` into one agent's flags, with a table from the agent's module."""

import re
import secrets
import sys
from collections.abc import Mapping
from dataclasses import asdict, replace
from typing import NamedTuple

from parley.adapters.base import ApprovalMode, Invocation, Route
from parley.core.errors import UsageError
from parley.core.paths import data_folder

# Words, in which {} stands for the value. A word like NAME={} sets a variable instead.
Words = str
# Where the words depend on the value. A value that is not listed, nor ANY, is not honoured.
ByValue = Mapping[str, Words]
ANY = "*"
ON_STDIN: Words = ""

# Linux allows 128 KiB in one argument. A Windows shim's arguments go through its shell.
_FITS_ARGV = r'[^&|<>^%"\r\n\0]{0,4000}' if sys.platform == "win32" else r"[^\0]{0,30000}"
_NOT_OPTIONS = ("prompt", "interactive", "folder", "extra")


class RoutingMode(NamedTuple):
    """One way to start a program: to answer and exit, or to talk with the user."""

    start: Words = ""
    prompt: Words | None = ON_STDIN  # {file} stands for a file that holds it; None: it takes none
    options: Mapping[str, Words | ByValue] = {}  # by the name of the field in `Route`
    asks: ApprovalMode = "always"


class RoutingTable(NamedTuple):
    """An agent's own flags for each field of a `Route`, in headless and interactive mode."""

    headless: RoutingMode
    interactive: RoutingMode
    options: Mapping[str, Words | ByValue] = {}  # those of both modes
    opening: RoutingMode | None = None  # interactive with a prompt, where that is another command
    provider_in_model: bool = False  # as provider/model


def build_invocation(routing: RoutingTable, route: Route, command: str) -> Invocation:
    """Build the command for `route`. Options that the agent lacks are listed in `ignored`."""
    if route.prompt is None:
        mode = routing.interactive
    else:
        mode = (routing.opening or routing.interactive) if route.interactive else routing.headless
    call = Invocation(command=command, args=mode.start.split(), asks=mode.asks)
    given = _options(with_provider_in_model(route) if routing.provider_in_model else route)
    for option, words in {**routing.options, **mode.options}.items():
        if option in given:
            value = given[option]
            chosen = words if isinstance(words, str) else words.get(value, words.get(ANY))
            if chosen is not None:
                _add_words(call, chosen, given.pop(option))
    call.ignored = list(given)
    call.args += route.extra
    if route.prompt is not None:
        _add_prompt(call, mode.prompt, route.prompt)
    return call


def with_provider_in_model(route: Route) -> Route:
    """Move the provider into the model's name, as provider/model, if that is possible."""
    if not route.provider or not route.model:
        return route
    if "/" not in route.model:
        return replace(route, provider=None, model=f"{route.provider}/{route.model}")
    return replace(route, provider=None) if route.model.startswith(f"{route.provider}/") else route


def _options(route: Route) -> dict[str, str]:
    """Return the options that `route` sets. Defaults are left out, since they need no flag."""
    given = {k: str(v) for k, v in asdict(route).items() if v and k not in _NOT_OPTIONS}
    for option, value in given.items():
        if value.startswith("-"):
            problem = f"{value!r} cannot be the {option.replace('_', ' ')}."
            raise UsageError(problem, "Put the agent's own flags after --.")
    defaults = {"model": "default", "output_format": "text", "input_format": "text"}
    return {option: value for option, value in given.items() if defaults.get(option) != value}


def _add_words(call: Invocation, words: Words, value: str) -> None:
    for word in words.split():
        if variable := re.fullmatch(r"([A-Z_]+)=(.*)", word):
            call.env[variable[1]] = variable[2].replace("{}", value)
        else:
            call.args.append(word.replace("{}", value))


def _add_prompt(call: Invocation, words: Words | None, prompt: str) -> None:
    if words is None:
        call.ignored.append("prompt")
    elif words == ON_STDIN:
        call.stdin = prompt
    elif "{file}" not in words and re.fullmatch(_FITS_ARGV, prompt):
        _add_words(call, words, prompt)
    else:
        file = data_folder() / "prompts" / f"{secrets.token_hex(8)}.md"
        call.files[file] = prompt
        pointer = f"My request is in {file}. Read all of that file, and do what it asks."
        _add_words(call, words.replace("{file}", "{}"), str(file) if "{file}" in words else pointer)
