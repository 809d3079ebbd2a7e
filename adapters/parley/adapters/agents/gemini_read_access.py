"""Telling Gemini CLI where it may read."""

import hashlib
import json
import os
import re
import shlex
import sys
from pathlib import Path
from typing import NamedTuple

from parley.adapters.base import AgentError, Spec
from parley.adapters.cli_description import read_settings
from parley.adapters.environment import Env
from parley.adapters.homes import home_of
from parley.adapters.json_values import Json, object_at
from parley.adapters.read_access import agent_settings, search_tool
from parley.adapters.read_access.policy import ReadPolicy
from parley.core import jsonc

_CONTEXT: Json = {
    "fileName": "GEMINI.md",
    "memoryBoundaryMarkers": [],  # it looks for that file in no folder above
}
# Gemini gives a tool's program one argument, the tool's name. So a script has that name.
_SEARCH_SCRIPT = f"""\
import sys

if sys.argv[1:]:
    print({json.dumps([search_tool.DECLARATION])!r})
else:
    from {search_tool.__name__} import answer_once

    answer_once()
"""


class ReadSetup(NamedTuple):
    """The settings, variables and files that limit what a Gemini session reads.

    `name` is a hash of the settings and the project. It is empty if the session has no tools or no
    read policy.
    """

    name: str
    settings: Json
    env: dict[str, str]
    files: dict[Path, str]


def read_setup(spec: Spec, start: Path) -> ReadSetup:
    """Build the `ReadSetup` for `spec`. Gemini's process starts in the folder `start`."""
    env = {f"PARLEY_READABLE_{n}": str(folder) for n, folder in enumerate(_other_folders(spec))}
    # A setting, because the flag splits a path at commas. The project comes last: it refuses a
    # path through node_modules, counting from the first of these folders that holds the path.
    context = _CONTEXT | {"includeDirectories": [f"${name}" for name in (*env, "PARLEY_PROJECT")]}
    if not (spec.policy and spec.tools):
        return ReadSetup("", {"context": context | {"includeDirectoryTree": spec.tools}}, {}, {})
    file, text = agent_settings.search_settings(spec, spec.policy)
    tools = {
        "discoveryCommand": shlex.join([sys.executable, "-S", search_tool.NAME, "declare"]),
        "callCommand": sys.executable,
        "disableLLMCorrection": True,  # it would send the file of a failed edit, without asking
    }
    settings = {"context": context | {"includeDirectoryTree": False}, "tools": tools}
    files = {file: text, start / search_tool.NAME: _SEARCH_SCRIPT}
    name = hashlib.sha256(json.dumps([settings, str(spec.folder)]).encode()).hexdigest()[:12]
    return ReadSetup(name, settings, env | {search_tool.VARIABLE: str(file)}, files)


def check_instructions(spec: Spec, env: Env) -> None:
    """Raise if an instruction file, or a file that it imports, may not be read.

    A session that starts trusted sends all of those to the model.
    """
    settings = read_settings(home_of("gemini", env).settings, jsonc.loads)
    given = object_at(settings, "context").get("fileName") or []
    names = ["GEMINI.md", *map(str, given if isinstance(given, list) else [given])]
    policy = spec.policy or ReadPolicy(spec.folder.resolve())
    files = [folder / name for folder in (spec.folder, *_other_folders(spec)) for name in names]
    seen = set()
    while files:
        file = files.pop()
        if not os.path.isfile(file) or (place := (file.resolve(), file.parent.resolve())) in seen:  # noqa: PTH113
            continue
        seen.add(place)
        if not policy.allows(file):
            problem = f"Gemini would load {file} as instructions, and may not read it."
            remedy = "Remove that link or import, name it in read.allow, or use another agent."
            raise AgentError("refused", problem, remedy)
        imports = re.findall(r"(?<!\S)@(\S+)", file.read_text("utf-8-sig", "replace"))
        files += (file.parent / name for name in imports if spec.policy)


def _other_folders(spec: Spec) -> list[Path]:
    others = spec.policy.also if spec.policy and spec.tools else ()
    return [path if path.is_dir() else path.parent for path in others]
