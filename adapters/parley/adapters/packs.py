"""Recognising an agent's configuration file by its path, without importing the convert package."""

from pathlib import Path

_FOLDERS = {
    f".{name}": name for name in ("claude", "codex", "gemini", "cursor", "opencode", "qwen")
}
_PARTS = {"commands", "command", "skills", "agents", "agent", "rules", "references", "prompts"}
_FILES = {
    "CLAUDE.md": "claude",
    ".mcp.json": "claude",
    "AGENTS.md": "codex",
    "GEMINI.md": "gemini",
    "QWEN.md": "qwen",
    ".cursorrules": "cursor",
    "opencode.json": "opencode",
    "opencode.jsonc": "opencode",
}


def pack_of(file: Path, workspace: Path) -> tuple[Path, str] | None:
    """The folder whose configuration `file` is part of, and the agent that it is for."""
    if file.suffix in (".md", ".mdc", ".toml", ".json"):
        for child, folder in zip((file, *file.parents), file.parents, strict=False):
            if folder.name in _FOLDERS and (child == file or child.name in _PARTS):
                return folder.parent, _FOLDERS[folder.name]
            if folder.name == ".agents" and child.name == "skills":
                return folder.parent, "codex"
            if child.name in _PARTS and (folder / ".claude-plugin").is_dir():
                return folder, "claude"
    if source := _FILES.get(file.name):
        near = file.parent
        return (near if (near / f".{source}").is_dir() else workspace), source
    return None
