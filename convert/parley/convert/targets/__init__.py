"""The agents that a pack is converted for, one module each."""

from pathlib import Path

from parley.convert.layouts import Layout, in_home, in_project
from parley.convert.targets import (
    antigravity,
    claude,
    codex,
    copilot,
    cursor,
    gemini,
    kimi,
    opencode,
    qwen,
)

_MODULES = (claude, gemini, codex, antigravity, opencode, cursor, kimi, qwen, copilot)
SPECS = {module.SPEC.name: module.SPEC for module in _MODULES}
SOURCES = tuple(name for name in sorted(SPECS) if SPECS[name].source)
DEFAULT_SOURCE = claude.SPEC.name


def layouts(root: Path, *, user: bool = False) -> dict[str, Layout]:
    """Every agent's layout, by name: in the project, or with `user` in the home folder."""
    place = in_home if user else in_project
    return {name: place(spec, root) for name, spec in SPECS.items()}
