"""The sandbox programs that confine a command, and the arguments for each."""

import json
import sys
import tempfile
from abc import ABC, abstractmethod
from dataclasses import dataclass
from glob import glob
from pathlib import Path

from parley.core import process

_SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/nix/store")
# The rest of /etc can hold passwords and keys.
_SYSTEM_SETTINGS = (
    "alternatives ld.so.* passwd group nsswitch.conf hosts localtime timezone os-release protocols"
    " services mime.types fonts ssl/certs ssl/openssl.cnf pki/ca-trust crypto-policies java* maven"
    " python3* perl php"
)
_PERSONAL = ("/Users", "/home", "/root", "/Volumes", "/mnt", "/media", "/tmp")


@dataclass(frozen=True)
class SandboxPaths:
    """The paths that a sandboxed command may read or write. All are real and absolute."""

    copy: Path  # writable
    root: Path  # the project that `copy` is a copy of
    scratch: Path  # writable, and empty
    readable: tuple[Path, ...]
    dependencies: dict[str, Path]  # readable, by the names that they have in the project
    hidden: tuple[Path, ...]  # though they are in something readable


class SandboxProgram(ABC):
    """A sandbox program that is installed."""

    name: str
    program: str
    install: str  # what to do if it is missing
    repair: str  # what to do if it does not work
    mounts: bool  # whether it shows the copy at the project's own path

    def __init__(self, file: Path) -> None:
        self.file = file

    @abstractmethod
    async def argv(self, allowed: SandboxPaths, own: Path) -> list[str]:
        """Return the arguments that go before a command. `own` is a folder for its own files."""


class Bubblewrap(SandboxProgram):
    """The sandbox on Linux, which uses namespaces. The command sees only what is listed."""

    name = "bubblewrap"
    program = "bwrap"
    install = "Install your system's package bubblewrap, as with `sudo apt install bubblewrap`."
    repair = (
        "It needs user namespaces. A container must allow them, and Ubuntu 24.04 needs an AppArmor"
        " profile for bwrap."
    )
    mounts = True

    async def argv(self, allowed: SandboxPaths, own: Path) -> list[str]:
        words: list[str | Path] = [self.file, "--unshare-all", "--unshare-user"]
        words += ["--die-with-parent", "--new-session", "--cap-drop", "ALL"]
        if b"--disable-userns" in (await process.run([self.file, "--help"], cwd=own)).stdout:
            words.append("--disable-userns")  # from version 0.8
        words += ["--proc", "/proc", "--dev", "/dev"]
        # On disk, since what is written to a tmpfs would escape the limit on memory.
        words += ["--bind", allowed.scratch, "/tmp", "--bind", allowed.scratch, "/dev/shm"]
        settings = [name for each in _SYSTEM_SETTINGS.split() for name in glob(f"/etc/{each}")]  # noqa: PTH207
        outer = [*map(Path, (*_SYSTEM, *settings)), *allowed.readable]
        for path in outer:
            words += ["--ro-bind-try", path, path]
        (own / "blank").touch()
        for path in allowed.hidden:
            if any(path.is_relative_to(folder) for folder in outer):
                words += _hiding_options(path, path, own)
        words += ["--bind", allowed.copy, allowed.root]
        for name, folder in allowed.dependencies.items():
            words += ["--ro-bind", folder, allowed.root / name]
            for path in allowed.hidden:
                if path.is_relative_to(folder):
                    words += _hiding_options(
                        path, allowed.root / name / path.relative_to(folder), own
                    )
        words += ["--remount-ro", "/dev", "--remount-ro", "/", "--"]
        return [*map(str, words)]


class Srt(SandboxProgram):
    """Anthropic's sandbox runtime. The command reads whatever is not denied."""

    name = "srt"
    program = "srt"
    install = "Install srt, with `npm install -g @anthropic-ai/sandbox-runtime`."
    repair = "It needs Node 22.12 or later. Try `srt true`."
    mounts = False

    async def argv(self, allowed: SandboxPaths, own: Path) -> list[str]:
        personal = [Path.home(), Path(tempfile.gettempdir()), *map(Path, _PERSONAL)]
        denied = [*(path.resolve() for path in personal if path.exists()), allowed.root]
        writable = [allowed.copy, allowed.scratch]
        package = self.file.resolve().parents[1]  # it runs a helper of its own inside
        readable = [*allowed.readable, *allowed.dependencies.values(), *writable, package]
        rules = {
            "denyRead": [*dict.fromkeys(denied), *allowed.hidden],
            "allowRead": readable,
            "allowWrite": writable,
            "denyWrite": [Path("/tmp/claude")],  # which it would allow unasked
        }
        settings = {
            "network": {"allowedDomains": [], "deniedDomains": []},
            "filesystem": {
                rule: [{"path": str(path), "literal": True} for path in paths]
                for rule, paths in rules.items()
            },
        }
        file = own / "srt.json"
        file.write_text(json.dumps(settings), "utf-8")
        return [str(self.file), "--settings", str(file), "--"]


def for_this_system() -> type[SandboxProgram] | None:
    """Return the sandbox program for this operating system, if there is one."""
    kinds: dict[str, type[SandboxProgram]] = {"linux": Bubblewrap, "darwin": Srt}
    return kinds.get(sys.platform)


def _hiding_options(source: Path, place: Path, own: Path) -> list[str | Path]:
    """Options that put something empty in the `place` where `source` is mounted."""
    return (
        ["--bind", tempfile.mkdtemp(dir=own), place]
        if source.is_dir()
        else ["--ro-bind", own / "blank", place]
    )
