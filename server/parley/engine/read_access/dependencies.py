"""Finds where the source of a project's dependencies is installed, so agents can read it."""

import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path

_FOLDERS = ("node_modules", "site-packages", "dist-packages", "__pypackages__", "bower_components")
# These names have other uses too, so they count only with one of these manifests beside them.
_BESIDE = {
    "vendor": ("go.mod", "composer.json", "Gemfile", "Cargo.toml"),
    "deps": ("mix.exs", "rebar.config"),
    "Pods": ("Podfile",),
}
# The rest of an environment can hold secrets, in pip.conf or in its activate script.
_IN_AN_ENVIRONMENT = "Lib/site-packages" if sys.platform == "win32" else "lib/*/site-packages"
_ENVIRONMENTS = (
    *(".virtualenvs", ".local/share/virtualenvs"),
    *(".cache/pypoetry/virtualenvs", "Library/Caches/pypoetry/virtualenvs"),
)
# The variable that overrides a tool's folder: its default in the home, and its package folders.
_STORES = {
    "CARGO_HOME": (".cargo", ("registry/src", "git/checkouts", "bin")),
    "RUSTUP_HOME": (".rustup", ("toolchains",)),
    "GOPATH": ("go", ("pkg/mod",)),
    "GOMODCACHE": ("go/pkg/mod", ("",)),
    "GRADLE_USER_HOME": (".gradle", ("caches/modules-2",)),
    "MAVEN_USER_HOME": (".m2", ("repository",)),
    "NUGET_PACKAGES": (".nuget/packages", ("",)),
    "PUB_CACHE": (".pub-cache", ("hosted",)),
    "GEM_HOME": (".gem", ("gems", "ruby")),
    "RBENV_ROOT": (".rbenv", ("versions",)),
    "PYENV_ROOT": (".pyenv", ("versions",)),
    "NVM_DIR": (".nvm", ("versions",)),
}
_SYSTEM = ("/usr/include", "/usr/local/include", "/usr/lib/python3/dist-packages")


def packages_in(folder: Path, *, is_ignored: bool) -> list[Path]:
    """The folders of installed packages that `folder` is, links to or contains."""
    if is_ignored and is_vendored(folder):
        return [folder]
    found = folder.glob(_IN_AN_ENVIRONMENT) if is_environment(folder) else [folder]
    # A repository can hold a link of any name, so the name that counts is the target's.
    real = (Path(os.path.realpath(path)) for path in found)
    return [path for path in real if path.name in _FOLDERS and path.is_dir()]


def is_vendored(folder: Path) -> bool:
    """Whether its name, and a manifest beside it, say that a package manager has filled it."""
    beside = () if folder.is_symlink() else _BESIDE.get(folder.name, ())
    return any((folder.parent / name).exists() for name in beside)


def is_environment(folder: Path) -> bool:
    """Whether it is a Python virtual environment or a conda environment."""
    return (folder / "pyvenv.cfg").exists() or (folder / "conda-meta").exists()


def environments_elsewhere(root: Path) -> list[Path]:
    """The active Python environments, and those that a tool has named after the project."""
    environments = [Path(v) for n in ("VIRTUAL_ENV", "CONDA_PREFIX") if (v := os.environ.get(n))]
    for place in _ENVIRONMENTS:
        environments += (e for e in sorted((Path.home() / place).glob("*")) if _is_named(e, root))
    return environments


def installed_elsewhere(root: Path) -> list[Path]:
    """The folders outside a project in which package managers keep what it may use."""
    real = (path.resolve() for path in _candidate_folders(root) if os.path.isdir(path))  # noqa: PTH112
    return list(dict.fromkeys(path for path in real if not Path.home().is_relative_to(path)))


def _candidate_folders(root: Path) -> Iterator[Path]:
    home = Path.home()
    yield from (parent / "node_modules" for parent in root.parents)
    for environment in (*environments_elsewhere(root), home / ".local"):
        yield from sorted(environment.glob(_IN_AN_ENVIRONMENT))
    for variable, (default, folders) in _STORES.items():
        for store in (os.environ.get(variable) or str(home / default)).split(os.pathsep):
            yield from (Path(store, folder) for folder in folders if Path(store).is_absolute())
    yield from map(Path, _SYSTEM)


def _is_named(environment: Path, root: Path) -> bool:
    """Whether it is named after the project. Pipenv adds a hash, and Poetry a version too."""
    name, project = (path.name.lower().replace("_", "-") for path in (environment, root))
    return re.fullmatch(rf"{re.escape(project)}(-.{{8}}(-py[\d.]+)?)?", name) is not None
