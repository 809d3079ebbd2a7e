"""A search tool that obeys a `ReadPolicy`, for agents whose own search cannot be told one.

It runs as a program of its own, which the agent starts.

Running such an agent in a copy would cost Gemini its warm start, and would not confine Kimi.
"""

import json
import os
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

from parley.adapters.read_access.policy import ReadPolicy
from parley.core.secrets import is_credential_file

NAME = "search"
VARIABLE = "PARLEY_SEARCH"  # names the file that holds `settings`
MAX_RESULTS = 200
MAX_LINE = 400
MAX_FILE_BYTES = 10_000_000

_DESCRIPTION = (
    "Searches the text of files, as grep does. Without a pattern it lists files, as glob and ls do."
    " Dependencies are searched only when the path is in them."
)
_ARGUMENTS = {
    "pattern": "A regular expression. Case does not count.",
    "path": "A file or a folder. The default is the project.",
    "glob": "Only the files that match, such as *.py or src/**/*.{ts,tsx}.",
}
_SCHEMA = {
    "type": "object",
    "properties": {k: {"type": "string", "description": text} for k, text in _ARGUMENTS.items()},
}
DECLARATION = {"name": NAME, "description": _DESCRIPTION, "parametersJsonSchema": _SCHEMA}


def settings(folder: Path, policy: ReadPolicy) -> str:
    """Return the JSON from which the tool's process learns its folder and its policy."""
    return json.dumps([folder, policy.root, policy.also, policy.hidden], default=str)


def search(folder: Path, policy: ReadPolicy, arguments: dict[str, Any]) -> str:
    """Search or list the files that `policy` allows, and return the text for the model."""
    pattern, path, glob = (str(arguments.get(name) or "") for name in _ARGUMENTS)
    if not (policy.allows(folder / path) and (folder / path).exists()):
        return f"{path} does not exist, or may not be read."
    start = (folder / path).resolve()
    try:
        files = _matching_files(_files(start, policy), start, glob)
        found = _matching_lines(files, re.compile(f"(?im){pattern}")) if pattern else files
        results = list(islice(found, MAX_RESULTS + 1))
    except (re.error, ValueError) as error:
        return f"The pattern or the glob is not valid: {error}."
    if len(results) > MAX_RESULTS:
        results[-1] = "There are more. Narrow the search."
    return "\n".join(results) or "Nothing was found."


def _files(start: Path, policy: ReadPolicy) -> Iterator[str]:
    """Yield the readable files under `start`. It follows no link, so each path is the real one."""
    if start.is_file():
        yield str(start)
    dependencies = set(map(str, policy.also))
    for parent, folders, names in os.walk(start):
        paths = {name: f"{parent}{os.sep}{name}" for name in sorted(folders + names)}
        shown = [n for n, p in paths.items() if not (policy.hides(p) or p in dependencies)]
        folders[:] = sorted(set(folders).intersection(shown))
        for name in sorted(set(names).intersection(shown)):
            path = Path(paths[name])
            if not (is_credential_file(name) or path.is_symlink()) and path.is_file():
                yield paths[name]


def _matching_files(files: Iterator[str], start: Path, glob: str) -> Iterator[str]:
    if not glob:
        return files
    from pathspec import GitIgnoreSpec

    choice = re.fullmatch(r"(.*?)\{(.*?)\}(.*)", glob)
    globs = [choice[1] + each + choice[3] for each in choice[2].split(",")] if choice else [glob]
    wanted = GitIgnoreSpec.from_lines(globs)
    base = start if start.is_dir() else start.parent
    return (file for file in files if wanted.match_file(os.path.relpath(file, base)))


def _matching_lines(files: Iterator[str], pattern: re.Pattern[str]) -> Iterator[str]:
    for file in files:
        with suppress(OSError), Path(file).open(encoding="utf-8", errors="replace") as opened:
            text = opened.read(MAX_FILE_BYTES)
            if "\0" not in text and pattern.search(text):
                lines = enumerate(text.split("\n"), 1)
                yield from (f"{file}:{n}:{x[:MAX_LINE]}" for n, x in lines if pattern.search(x))


def _answer_call(arguments: dict[str, Any]) -> str:
    folder, root, also, hidden = json.loads(Path(os.environ[VARIABLE]).read_bytes())
    policy = ReadPolicy(Path(root), tuple(map(Path, also)), tuple(map(Path, hidden)))
    return search(Path(folder), policy, arguments)


def answer_once() -> None:
    """Take the arguments as JSON on stdin, and print what is found."""
    sys.stdout.buffer.write(_answer_call(json.load(sys.stdin.buffer)).encode(errors="replace"))


def serve() -> None:
    """Serve the tool over MCP on stdio. The MCP SDK would add a second to the agent's start."""
    for line in sys.stdin.buffer:
        request = json.loads(line)
        result: dict[str, Any] = {}
        match request:
            case {"method": "initialize", "params": {"protocolVersion": version}}:
                result = {"protocolVersion": version, "capabilities": {"tools": {}}}
                result["serverInfo"] = {"name": "parley", "version": "1"}
            case {"method": "tools/list"}:
                tool = {"name": NAME, "description": _DESCRIPTION, "inputSchema": _SCHEMA}
                result = {"tools": [tool]}
            case {"method": "tools/call", "params": dict(call)}:
                text = _answer_call(call.get("arguments") or {})
                result = {"content": [{"type": "text", "text": text}]}
        if "id" in request:
            reply = {"jsonrpc": "2.0", "id": request["id"], "result": result}
            print(json.dumps(reply), flush=True)
