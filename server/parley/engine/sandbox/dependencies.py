"""Finds the dependencies and tools that a project's tests need. It runs nothing to find them."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from parley.adapters.discovery import find_program, path_folders, search_path
from parley.core.paths import config_file, data_folder
from parley.core.secrets import find_secrets, is_credential_file
from parley.engine.read_access.dependencies import (
    environments_elsewhere,
    is_environment,
    is_vendored,
)

_PACKAGE_FOLDERS = ("node_modules", "__pypackages__", "bower_components")
# Tools write their caches here. Each is replaced with an empty folder.
_CACHES = (".cache", ".vite", ".vite-temp")
_PRIVATE_IN_AN_ENVIRONMENT = ("pip.conf", ".condarc", "bin/*activate*", "etc/conda", "conda-meta")

TOOLS = (
    *("python3", "python", "pytest", "node", "npm", "pnpm", "yarn", "bun", "deno", "cargo", "go"),
    *("java", "mvn", "ruby", "php", "perl", "cc", "gcc", "g++", "clang", "make", "cmake"),
)
_PARTS_OF_A_TOOL = ("bin", "lib", "lib64", "libexec", "include")
_FURTHER_PARTS = {
    "go": ("pkg", "src", "VERSION", "go.env"),
    "java": ("conf", "release", "jmods"),
    "mvn": ("boot",),
    "cmake": ("share",),
}
_PARTS_OF_A_VERSION_MANAGER = ("shims", "bin", "libexec", "versions", "version", "installs")
# By the variable that names it: a tool's folder in the user's home, and what a build reads there.
_PACKAGE_CACHES = {
    "CARGO_HOME": (".cargo", ("bin", "registry", "git", "config.toml")),
    "RUSTUP_HOME": (".rustup", ("",)),
    "GOMODCACHE": ("go/pkg/mod", ("",)),
    "GEM_HOME": (".gem", ("gems", "specifications", "extensions", "ruby")),
    "PYTHONUSERBASE": (".local", ("lib/python*/site-packages",)),
}
_OFFLINE = {"CARGO_NET_OFFLINE": "true", "GOPROXY": "off", "npm_config_offline": "true"}


@dataclass
class InstalledDependencies:
    """The paths outside a project's copy that a sandboxed command may read, and its environment."""

    dependencies: dict[str, Path] = field(default_factory=dict)  # by their path in the project
    environments: list[Path] = field(default_factory=list)  # Python virtual environments
    readable: list[Path] = field(default_factory=list)  # outside the project
    hidden: list[Path] = field(default_factory=list)
    path: list[Path] = field(default_factory=list)
    variables: dict[str, str] = field(default_factory=dict)

    def tools(self) -> list[str]:
        """Return the well-known programs that are on the sandbox's PATH."""
        return [name for name in TOOLS if find_program(name, self.path)]


def find_installed(root: Path, copy: Path) -> InstalledDependencies:
    """Find the dependencies that the project at `root` has and `copy` lacks. This blocks."""
    found = InstalledDependencies(dict(_find_dependencies(root, copy)), variables=dict(_OFFLINE))
    within = [root / name for name, folder in found.dependencies.items() if is_environment(folder)]
    within.sort(key=lambda folder: (len(folder.parts), folder.name != ".venv"))
    elsewhere = [e for e in environments_elsewhere(root) if e.is_absolute() and is_environment(e)]
    found.environments = list(dict.fromkeys([*within, *elsewhere]))
    for environment in found.environments:
        _add_environment(found, environment)
    found.path.append(root / "node_modules/.bin")
    for folder in found.dependencies.values():
        found.readable.append(folder)  # a link may lead to it
        found.hidden += (folder / name for name in _CACHES)
        found.hidden += (file for file in folder.iterdir() if is_credential_file(file.name))
    found.readable += (parent / "node_modules" for parent in root.parents)
    _add_tools(found)
    _add_package_caches(found)

    private = [Path.home().resolve(), data_folder().resolve(), config_file().resolve(), root]
    found.readable = _outermost(
        path
        for path in found.readable
        if path.exists()
        and not path.is_relative_to(root)
        and not any(each.is_relative_to(path.resolve()) for each in private)
    )
    # A home or Parley's data can lie in a system folder, such as /usr.
    found.hidden += (path for path in private[:-1] if path.is_relative_to("/usr"))
    found.hidden.append(Path("/usr/local/etc/npmrc"))
    found.hidden = [p for p in dict.fromkeys(found.hidden) if p.exists() and not p.is_symlink()]
    found.path = list(dict.fromkeys(found.path))
    return found


def _is_dependency_folder(folder: Path) -> bool:
    """Return whether a package manager filled this folder. A link counts as its target."""
    real = Path(os.path.realpath(folder))
    return real.is_dir() and (real.name in _PACKAGE_FOLDERS or is_environment(real))


def paths_needed_by(program: Path, name: str = "") -> list[Path]:
    """Return the paths that a program needs in its install folder, which may hold much else."""
    real = program.resolve()
    packages = [folder for folder in real.parents if folder.name == "node_modules"]
    prefix = real.parent.parent
    if packages or real.parent.name != "bin" or Path.home().resolve().is_relative_to(prefix):
        return packages[-1:] or [real]
    further = () if prefix.name == ".local" else _FURTHER_PARTS.get(name, ())
    return [prefix / part for part in (*_PARTS_OF_A_TOOL, *further)]


def _find_dependencies(root: Path, copy: Path) -> Iterator[tuple[str, Path]]:
    for parent, folders, _ in os.walk(copy):
        folders[:] = sorted(name for name in folders if name not in (".git", *_PACKAGE_FOLDERS))
        original = root / Path(parent).relative_to(copy)
        if original.resolve() != original or not original.is_dir():
            continue
        for entry in sorted(original.iterdir()):
            if os.path.lexists(Path(parent, entry.name)) or not os.access(entry, os.R_OK | os.X_OK):
                continue
            if _is_dependency_folder(entry) or (is_vendored(entry) and entry.is_dir()):
                real = entry.resolve()
                if not (root.is_relative_to(real) or Path.home().resolve().is_relative_to(real)):
                    yield entry.relative_to(root).as_posix(), real


def _add_environment(found: InstalledDependencies, environment: Path) -> None:
    """Add a Python environment, and the interpreter that it links to."""
    found.path.append(environment / "bin")
    found.readable += (environment / part for part in (*_PARTS_OF_A_TOOL, "pyvenv.cfg"))
    for pattern in _PRIVATE_IN_AN_ENVIRONMENT:
        found.hidden += environment.resolve().glob(pattern)
    # Its interpreter is often in the user's home, behind several links.
    step = environment / "bin/python"
    with suppress(OSError, RuntimeError):
        if not any(step.resolve().parents[1].glob("lib*/p*/os.py")):
            return  # a repository can hold a link of this name that leads anywhere
        found.readable += paths_needed_by(step)
        while step.is_symlink():
            step = Path(os.path.normpath(step.parent / step.readlink()))
            if step.parent.name == "bin" and any(step.parents[1].glob("lib*/p*/os.py")):
                found.readable += (step.parents[1] / part for part in _PARTS_OF_A_TOOL)
            elif step.parent != environment / "bin":
                found.readable.append(step)


def _add_tools(found: InstalledDependencies) -> None:
    """Add each tool on the user's PATH. Other programs in the same folders stay out of reach."""
    folders = search_path(None)
    used = set()
    for name in TOOLS:
        if not (program := find_program(name, folders)):
            continue
        used.add(program.parent)
        home = program.parents[1]
        if program.parent.name == "shims":
            found.readable += (home / part for part in _PARTS_OF_A_VERSION_MANAGER)
        elif is_environment(home):
            _add_environment(found, home)
        else:
            found.readable += paths_needed_by(program, name)
            if program.is_symlink():
                used.add(program.resolve().parent)
    system = [Path("/usr/local/bin"), Path("/usr/bin"), Path("/bin")]
    on_path = dict.fromkeys([*path_folders(), *folders, *sorted(used), *system])
    found.path += (folder for folder in on_path if folder in used or folder in system)


def _add_package_caches(found: InstalledDependencies) -> None:
    """Add the folders in the user's home where package managers keep their downloads."""
    for variable, (default, parts) in _PACKAGE_CACHES.items():
        cache = Path(os.environ.get(variable) or Path.home() / default)
        held = [path for part in parts for path in (cache.glob(part) if part else [cache])]
        if cache.is_absolute() and any(path.exists() for path in held):
            found.readable += (path for path in held if not _holds_a_secret(path))
            found.variables[variable] = str(cache)


def _holds_a_secret(path: Path) -> bool:
    """Return whether a tool's settings file may hold a token, besides the name of its mirror."""
    text = path.read_text("utf-8", "replace") if path.is_file() else ""
    return bool(re.search(r"(?i)token|password|secret", text) or find_secrets(text))


def _outermost(paths: Iterator[Path]) -> list[Path]:
    """Drop the paths that are inside another of them, or inside a system folder."""
    unique = dict.fromkeys(paths)
    folders = {*unique, *map(Path, ("/usr", "/bin", "/lib", "/lib64"))}
    return [path for path in unique if folders.isdisjoint(path.parents)]
