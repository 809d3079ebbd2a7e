"""Puts the project's instruction files into prompts, since agents start with them switched off."""

import re
from collections import deque
from collections.abc import Iterable
from pathlib import Path, PurePosixPath

from parley.adapters.registry import INSTRUCTION_FILES
from parley.core.errors import UsageError
from parley.core.paths import inside
from parley.core.secrets import is_credential_file
from parley.core.text import fenced
from parley.engine.files import git
from parley.engine.project import Project
from parley.engine.read_access.agent_rules import AgentReadRules
from parley.engine.settings.config import load_settings

MAX_CHARACTERS = 100_000

_IMPORT = re.compile(r"(?<!\S)@([\w./-]+\.(?:md|mdx|txt|rst))\b")


async def project_instructions(
    project: Project, paths: Iterable[str], notes: list[str], also: Iterable[str] = ()
) -> str:
    """A prompt section with the instructions that apply to `paths`.

    A file in a folder with `allowed_agents` of its own goes only to those agents, and an import
    to none whose own rules deny it. `also` names further files that hold instructions for this
    kind of run.
    """
    folders = {project.rules, project.rules / project.folder.relative_to(project.root)}
    folders |= {project.rules / up for path in paths for up in PurePosixPath(path).parents}
    names = [*also, *INSTRUCTION_FILES]
    candidates = [folder / name for folder in sorted(folders) for name in names]
    texts = _read_with_imports(project, candidates, notes)
    private = set() if project.base_rules else await git.ignored(project.root, list(texts))

    sections: dict[str, str] = {}  # by text: one file is often a copy of another
    allowed = {name: allowed_agents(project, name) for name in texts}
    denied = _denied_to(project, [name for name in texts if project.rules / name not in candidates])
    for name in sorted(texts, key=lambda name: allowed[name] is not None or name in denied):
        text = texts[name]
        if name in private or not text or text in sections:
            continue
        if len(text) + sum(map(len, sections)) > MAX_CHARACTERS:
            notes.append(
                f"{name} was not sent: instructions may total {MAX_CHARACTERS:,} characters."
            )
        else:
            section = f"From {name}:\n\n{fenced(text)}"
            sections[text] = _section(project, section, allowed[name], denied.get(name, []))
    return "\n\n".join(["# Project instructions", *sections.values()]) if sections else ""


def allowed_agents(project: Project, name: str) -> list[str] | None:
    """The agents that a subfolder's project file allows to read a file, or None for all."""
    folder = (project.root / name).parent
    if (files := project.project_files(folder)) == project.project_files(project.root):
        return None
    try:
        return load_settings(folder, files=files).allowed_agents
    except UsageError:  # rules that cannot be read allow nobody
        return []


def _denied_to(project: Project, imports: list[str]) -> dict[str, list[str]]:
    """For each import that some agents' own rules deny, their names."""
    denied: dict[str, list[str]] = {}
    if not imports:
        return denied
    for agent_name, agent in project.roster.agents.items():
        for name in filter(AgentReadRules(project, agent).deny, imports):
            denied.setdefault(name, []).append(agent_name)
    return denied


def _section(project: Project, text: str, allowed: list[str] | None, denied: list[str]) -> str:
    """`text`, or a placeholder for it if some agents may not read it."""
    if allowed is None and not denied:
        return text

    def may_read(name: str) -> bool:
        if name in denied:
            return False
        if allowed is None:
            return True
        agent = project.roster.agents.get(name)
        return project.roster.is_among(agent, allowed) if agent else name in allowed

    return project.restricted.add(text, may_read)


def _read_with_imports(project: Project, files: list[Path], notes: list[str]) -> dict[str, str]:
    """Read the files, and those that they import with `@path`, by name."""
    texts: dict[str, str] = {}
    pending = deque(files)
    while pending:
        file = inside(project.rules, pending.popleft())
        if not (file and file.is_file()):
            continue
        name = project.name(str(project.root / file.relative_to(project.rules)))
        if name in texts or is_credential_file(name):
            continue
        try:
            texts[name] = (
                project.read(str(file) if project.base_rules else name, {})
                .replace("\r\n", "\n")
                .strip()
            )
        except UsageError as error:
            texts[name] = ""
            notes.append(f"Instructions were not sent: {error}")
        pending.extend(file.parent / link for link in _IMPORT.findall(texts[name]))
    return texts
