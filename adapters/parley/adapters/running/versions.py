"""Which version of an agent is installed, and whether it is one that is known not to work."""

import re
import time
import zlib
from collections.abc import Awaitable, Callable
from pathlib import Path

from parley.adapters.base import AgentError, Spec, command_text
from parley.adapters.cli_description import CliDescription, file_stamps, read_settings
from parley.adapters.running import cache
from parley.core.errors import ParleyError
from parley.core.process import ProcessResult

RunProgram = Callable[..., Awaitable[ProcessResult]]  # runs a program with these arguments

# A version manager's shim stays the same file when the program behind it changes.
TRUSTED_SECONDS = 24 * 60 * 60


def known_version(cli: CliDescription, program: Path, *, recent: bool = False) -> str | None:
    """Return the version without starting the program: None if unknown, empty if it has none."""
    if cli.setup and cli.setup.package and (version := _in_manifest(program, cli.setup.package)):
        return version
    match cache.load(*_cache_entry(program)):
        case {"said": str(version), "at": float(at)}:
            return None if recent and time.time() - at > TRUSTED_SECONDS else version
    return None


async def ask_version(program: Path, ask: RunProgram) -> str:
    """Run `program --version`, and keep and return the version in what it prints."""
    about = await ask("--version")
    if about.returncode != 0:
        raise ParleyError(f"It does not start: {about.stderr.decode(errors='replace')}")
    found = re.search(rb"\d+(?:[.-]\w+)+", about.stdout)
    version = found[0].decode() if found else ""
    cache.store(*_cache_entry(program), said=version, at=time.time())
    return version


def too_old_error(cli: CliDescription, version: str | None, *uses: Spec) -> AgentError | None:
    """Return an error if `version` is below a minimum that applies to one of `uses`."""
    numbers = _parse_version(version or "")
    if not any(numbers):  # unknown, or 0.0.0 as built from source
        return None
    for minimum in sorted(
        cli.minimums, key=lambda each: _parse_version(each.version), reverse=True
    ):
        if numbers < _parse_version(minimum.version) and any(map(minimum.applies, uses)):
            problem = f"{cli.title} {version} is too old: it {minimum.fault}."
            update = command_text(cli.setup and cli.setup.update)
            return AgentError("too_old", problem, f"Run `{update}` for {minimum.version} or later.")
    return None


def is_at_least(version: str | None, wanted: str) -> bool:
    """Whether `version` is known, and is `wanted` or later."""
    return _parse_version(version or "") >= _parse_version(wanted)


def _parse_version(version: str) -> tuple[int, ...]:
    found = re.match(r"(\d{1,9})\.(\d{1,9})\.(\d{1,9})", version)
    return tuple(map(int, found.groups())) if found else ()


def _in_manifest(program: Path, package: str) -> str | None:
    """Read the version from the program's package.json.

    npm links to a program in its package. On Windows it puts a script beside the packages.
    """
    real = program.resolve()
    beside = [program.parent / "node_modules" / package] if program.suffix == ".cmd" else []
    for folder in (*real.parents[:2], *beside):
        match read_settings(folder / "package.json"):
            case {"name": str(name), "version": str(version)} if name.startswith(package):
                return version
    return None


def _cache_entry(program: Path) -> tuple[str, str]:
    return f"{zlib.crc32(bytes(program)):08x}.version", repr(file_stamps(program.resolve()))
