"""An agent's own rules on what it may not read. Parley does not attach such files unasked."""

from contextlib import suppress
from pathlib import Path

from parley.adapters.base import Agent, AgentError
from parley.adapters.read_access.policy import ReadRules
from parley.engine.project import Project
from parley.engine.read_access.visibility import compile_rules


class AgentReadRules:
    """The read rules that one agent's own config sets in one project."""

    def __init__(self, project: Project, agent: Agent) -> None:
        self._root = root = project.rules
        folders = dict.fromkeys([root, root / project.folder.relative_to(project.root)])
        found = []
        with suppress(AgentError):  # the agent does not start either, and says why
            found = agent.read_rules(list(folders))
        self._tests = [compile_rules(_about_files(rules)) for rules in found]

    def deny(self, name: str) -> bool:
        """Whether the rules deny the project's file of this name."""
        path = (self._root / name).as_posix()
        return any(test(path) for test in self._tests)


def _about_files(rules: ReadRules) -> ReadRules:
    """Drop any rule that denies every path without exception: it only switches a tool off."""
    any_path = ((rules.base or Path("/")) / "any").as_posix()
    kept: list[tuple[str, bool]] = []
    has_exception = False
    for pattern, denies in reversed(rules.patterns):
        has_exception |= not denies
        if has_exception or not compile_rules(rules._replace(patterns=((pattern, True),)))(
            any_path
        ):
            kept.insert(0, (pattern, denies))
    return rules._replace(patterns=tuple(kept))
