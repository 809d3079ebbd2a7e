"""Installs and removes an agent's turn hook, and reports whether it works."""

import os
import shutil
from pathlib import Path

from pydantic import Field

from parley.adapters.hosts.turn_hooks import HOOKED_AGENTS, HooksFile
from parley.core.errors import ParleyError, UsageError
from parley.core.files import rewrite
from parley.core.model import Model
from parley.core.paths import inside
from parley.engine.files.git import Git
from parley.engine.project import Project, repository
from parley.engine.turns.state import CheckoutState, is_on_anywhere

_EXCLUDED = "# parley: `parley hook remove` takes out this line and the next\n/{}\n"


class TurnHookStatus(Model):
    """Whether one agent's turns are reviewed in a project."""

    agent: str
    on: bool
    file: str | None = Field(None, description="The agent's file that starts Parley.")
    reviewers: list[str] = []
    problems: list[str] = Field([], description="Why no turn is reviewed, though it is on.")
    last: str | None = Field(None, description="How the last review went.")

    def described(self) -> str:
        """Return the status as a sentence or two."""
        if not self.on:
            return f"{self.agent}'s turns are not reviewed."
        if self.problems:
            lead = f"The hook is installed for {self.agent}, but its turns are not reviewed yet."
            return " ".join([lead, *self.problems])
        lead = f"{self.agent}'s turns are reviewed by {', '.join(self.reviewers)}"
        return f"{lead}, through {self.file}." + (f" The last: {self.last}" if self.last else "")


class TurnHook:
    """The turn hook of one agent in one checkout.

    Its entries may be in the user's own settings, and so serve every project. They act only in the
    checkouts where it is switched on.
    """

    def __init__(self, project: Project, agent: str) -> None:
        name = project.roster.find(agent).name
        if name not in HOOKED_AGENTS:
            choices = ", ".join(HOOKED_AGENTS)
            raise UsageError(f"Parley has no hook for {name}.", f"Choose from {choices}.")
        if not repository(project.root):
            raise UsageError(f"{project.root} is not in a git repository.")
        self._project = project
        self._agent = HOOKED_AGENTS[name]
        self._state = CheckoutState(project.root)
        self._users = HooksFile.of_user(self._agent)
        local = self._agent.local_file
        # In a stranger's clone it could be a link to any file.
        is_safe = local and inside(project.root, local) == project.root / local
        self._local = HooksFile(self._agent, project.root / local) if local and is_safe else None

    async def install(self) -> TurnHookStatus:
        git = Git(self._project.root)
        name = self._agent.local_file or ""
        if self._local and not await git.fields("ls-files", "-z", "--", name):
            self._local.add()
            if not await git.ignored([name]):
                await self._exclude(name, is_wanted=True)
        else:
            self._users.add()
        self._state.switch_on(self._agent.name)
        return self.status()

    async def remove(self) -> TurnHookStatus:
        self._state.switch_off(self._agent.name)
        if self._local:
            self._local.remove()
            await self._exclude(self._agent.local_file or "", is_wanted=False)
        if not is_on_anywhere(self._agent.name):
            self._users.remove()
        return self.status()

    def status(self) -> TurnHookStatus:
        name = self._agent.name
        status = TurnHookStatus(agent=name, on=self._state.is_on(name))
        if not status.on:
            return status

        from parley.engine.turns.turn_review import reviewers_for

        status.last = self._state.log().outcomes.get(name)
        try:
            file = self._working_file()
            status.file = str(file.path)
            status.problems += filter(None, [file.obstacle()])
            status.reviewers = reviewers_for(self._project.roster, name)[0]
        except ParleyError as error:
            status.problems.append(str(error))
        return status

    def _working_file(self) -> HooksFile:
        """Return the settings file whose hook starts Parley, or raise if none does."""
        remedy = f"Run `parley hook install --agent {self._agent.name}`."
        for file in filter(None, (self._local, self._users)):
            if program := file.program():
                if not shutil.which(program):
                    raise ParleyError(f"The hook starts {program}, which is gone.", remedy)
                return file
        raise ParleyError(f"{self._agent.name}'s settings no longer start Parley.", remedy)

    async def _exclude(self, name: str, *, is_wanted: bool) -> None:
        """Add a file to this clone's .git/info/exclude, or take it out."""
        root = self._project.root
        file = root / Path(await Git(root).line("rev-parse", "--git-path", "info/exclude") or "")
        before = file.read_bytes() if file.exists() else b""
        lines = os.fsencode(_EXCLUDED.format(name))
        after = (lines if is_wanted else b"") + before.replace(lines, b"")
        if after != before:
            rewrite(file, after, 0o644)


def statuses(project: Project) -> list[TurnHookStatus]:
    """Return the status of the hook for each agent that can have one."""
    return [TurnHook(project, agent).status() for agent in HOOKED_AGENTS]
