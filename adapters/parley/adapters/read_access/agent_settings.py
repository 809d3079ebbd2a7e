"""Translating a `ReadPolicy` into each agent's own settings."""

import hashlib
import json
import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path

from parley.adapters.base import Spec
from parley.adapters.json_values import Json
from parley.adapters.read_access import search_tool
from parley.adapters.read_access.policy import ReadPolicy
from parley.core import nesting
from parley.core.paths import data_folder

_BASIC_VARIABLES = (
    *("PATH", "SHELL", "HOME", "USER", "LOGNAME", "LANG", "LC_*", "TMPDIR", "TEMP", "TMP"),
    *("PATHEXT", "COMSPEC", "SYSTEMROOT", "SYSTEMDRIVE", "USERNAME", "USERPROFILE"),
)
_UNPRINTABLE = r"[\x00-\x1f\x7f\udc80-\udcff]+"  # with the bytes of a name that is not UTF-8
# A version manager's launcher does not show where the program itself is.
_MANAGED_PROGRAMS = (
    *(".volta/tools/image", ".asdf/installs", ".local/share/mise/installs", ".bun/install/global"),
    *(".local/share/pnpm/global", "Library/pnpm/global", "AppData/Roaming/npm/node_modules"),
)


def policies_folder() -> Path:
    """Return the folder that holds the settings files which are written for read policies."""
    return data_folder() / "agents" / "policies"


def policy_folder(text: str) -> Path:
    """Return a folder for the settings `text`, named by its hash so that runs do not collide."""
    return policies_folder() / hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16]


def claude_rules(spec: Spec, policy: ReadPolicy) -> dict[str, list[str]]:
    """Return Claude Code's allow and deny rules for `policy`."""

    def rules(tool: str, path: Path) -> list[str]:
        drive = f"/{path.drive[0].lower()}" if path.drive else ""
        text = re.sub(r"[][*?\\]| $", r"\\\g<0>", path.as_posix().removeprefix(path.drive))
        text = re.sub(_UNPRINTABLE, "*", text)
        return [f"{tool}(/{drive}{text})", f"{tool}(/{drive}{text}/**)"]

    deny = [rule for path in policy.hidden for rule in rules("Read", path)]
    deny += (
        rule for path in other_readable_paths(spec.folder, policy) for rule in rules("Edit", path)
    )
    return {
        "deny": deny,
        "allow": [
            rule
            for path in other_readable_paths(spec.folder, policy)
            for rule in rules("Read", path)
        ],
    }


def other_readable_paths(folder: Path, policy: ReadPolicy) -> list[Path]:
    """Return the readable paths that are neither in `folder` nor above it."""
    return [p for p in policy.also if not (p.is_relative_to(folder) or folder.is_relative_to(p))]


def codex_profile(spec: Spec, policy: ReadPolicy, *, writes: bool = False) -> Json:
    """Return Codex's permission profile for `policy`.

    Codex treats a path with a bracket as a glob, and a glob can only deny files.
    """
    readable = [policy.root, *policy.also, *_codex_files(spec.program)]
    filesystem = {str(path): "read" for path in readable if not _is_glob(path)}
    folder = ":workspace_roots" if _is_glob(spec.folder) else str(spec.folder)
    filesystem |= {":minimal": "read", folder: "write" if writes else "read"}
    for path in policy.hidden:
        if _is_glob(path):
            filesystem[_loose_glob(path) + ("/**" if path.is_dir() else "")] = "deny"
        else:
            filesystem[str(path)] = "deny"
    return {"filesystem": filesystem}


def codex_allow_list(spec: Spec, policy: ReadPolicy) -> Json:
    """Return a Codex profile that only allows, by listing everything beside each hidden path.

    Under a profile that denies anything, even an approved command stays sandboxed.
    """
    above = {parent for path in policy.hidden for parent in path.parents}
    pending = [policy.root, *policy.also]
    readable = []
    while pending:
        if (path := pending.pop()) in above:
            pending += (child for child in path.iterdir() if not child.is_symlink())
        elif not policy.hides(str(path)):
            readable.append(path)
    paths = (str(path) for path in (*readable, *_codex_files(spec.program)) if not _is_glob(path))
    return {"filesystem": dict.fromkeys([":minimal", *sorted(paths)], "read")}


def codex_profile_without_masks(spec: Spec, policy: ReadPolicy, *, writes: bool = False) -> Json:
    """Return a profile like `codex_profile`'s, for versions that cannot deny two files."""
    listed = codex_allow_list(spec, policy)["filesystem"]
    if not writes:
        return {"filesystem": listed}
    # A worktree hides only git's own files.
    hidden = tuple(path for path in policy.hidden if path.is_relative_to(policy.root))
    own = codex_profile(spec, ReadPolicy(policy.root, hidden=hidden), writes=True)["filesystem"]
    outside = {path: "read" for path in listed if not Path(path).is_relative_to(policy.root)}
    return {"filesystem": outside | own}


def codex_variables(policy: ReadPolicy) -> Json:
    """Return the setting that says which variables Codex's commands inherit.

    It holds only names, since anyone on the machine can see arguments.
    """
    kept = [*_BASIC_VARIABLES, nesting.VARIABLE, *policy.variables]
    return {"inherit": "all", "ignore_default_excludes": True, "include_only": kept}


def _codex_files(program: Path | None) -> Iterator[Path]:
    """Yield the paths of Codex's own program, which its sandbox needs in order to run commands."""
    if program:
        real = program.resolve()
        package = real.parent.parent
        if real.name == "codex.js":
            yield from (package, *(each.resolve() for each in package.parent.glob("codex-*")))
        elif (package / "codex-package.json").exists():
            yield package
        else:
            yield real
            yield from filter(Path.is_dir, (Path.home() / name for name in _MANAGED_PROGRAMS))


def copilot_options(policy: ReadPolicy) -> list[str]:
    """Return Copilot's flags for `policy`.

    Copilot resolves links itself. It cannot take a rule for a path with a parenthesis or a comma.
    """
    folders = [f"--add-dir={path}" for path in policy.also if path.is_dir()]
    denied = [path for path in policy.hidden if not re.search("[(),]", str(path))]
    return [*folders, *(f"--deny-tool=read({path})" for path in denied)]


def opencode_permissions(spec: Spec, policy: ReadPolicy) -> Json:
    """Return opencode's permissions for `policy`.

    opencode does not check where a link leads, and its last matching rule decides.
    """
    readable = dict.fromkeys((spec.folder, spec.folder.resolve(), *policy.also))
    denied = [_loose_glob(path) for path in (*policy.hidden, *policy.links)]
    folders = {str(folder / "*"): "allow" for folder in readable}
    files = {"*": "allow"} | {f"*{path.lstrip('/')}": "deny" for path in denied}
    return {
        "read": files,
        "external_directory": folders | {f"{path}/*": "deny" for path in denied},
    }


def kimi_rules(spec: Spec, policy: ReadPolicy) -> str:
    """Return the text of Kimi's settings file for `policy`.

    Kimi does not check where a link leads.
    """

    def any_of(paths: tuple[Path, ...]) -> str:
        return "{" + ",".join(f"{text},{text}/**" for text in map(_loose_glob, paths)) + "}"

    patterns = [f"Read(!{any_of((spec.folder, *policy.also))})"]
    patterns += (f"Read({any_of((path,))})" for path in (*policy.hidden, *policy.links))
    rule = '[[permission.rules]]\ndecision = "deny"\npattern = {}\n'
    return "\n".join(rule.format(json.dumps(each, ensure_ascii=False)) for each in patterns)


def search_settings(spec: Spec, policy: ReadPolicy) -> tuple[Path, str]:
    """Return the path and text of the file that gives Parley's search tool the policy."""
    text = search_tool.settings(spec.folder, policy)
    return policy_folder(text) / "search.json", text


def search_server(settings: Path) -> Json:
    """Return Parley's search tool as an entry for a list of MCP servers."""
    code = f"from {search_tool.__name__} import serve; serve()"
    env = {search_tool.VARIABLE: str(settings)}
    return {"command": sys.executable, "args": ["-P", "-c", code], "env": env}


def _is_glob(path: Path) -> bool:
    return re.search(rf"[][*?]|{_UNPRINTABLE}", os.fspath(path)) is not None


def _loose_glob(path: Path) -> str:
    """Return a glob for `path` with `?` for each special character. Agents' escapes differ."""
    return re.sub(_UNPRINTABLE, "*", re.sub(r'[][*{}()!+@|,"\\]', "?", path.as_posix()))
