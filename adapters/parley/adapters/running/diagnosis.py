"""The checks that `parley doctor` runs on an installed agent. They spend no tokens."""

import re
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, replace
from pathlib import Path

import anyio

from parley.adapters.base import AgentError, AgentStatus, Spec
from parley.adapters.cli_description import CliDescription, ProgramLaunch
from parley.adapters.environment import Env
from parley.adapters.failures import safe_line
from parley.adapters.running.conversation import CheckedConversation
from parley.adapters.running.refused_logins import Login
from parley.adapters.running.versions import RunProgram, ask_version, too_old_error
from parley.core.errors import ParleyError


def set_login_state(status: AgentStatus, cli: CliDescription, present: bool) -> None:
    """Set the state and the remedy in `status` by whether a login is present."""
    status.state = "ready" if present else "not_logged_in"
    status.remedy = None if present else cli.login


@dataclass
class ProgramChecks:
    """Checks of a program's version, flags, login and self-test, which fill in its `status`."""

    cli: CliDescription
    program: Path
    status: AgentStatus
    spec: Spec
    env: Env
    login: Login
    ask: RunProgram
    launch: Callable[[], ProgramLaunch]
    # None if it has no handshake, and would only wait for a prompt.
    start: Callable[[], AbstractAsyncContextManager[CheckedConversation]] | None

    async def run_all(self) -> None:
        """Run the checks together, as each may take seconds. Raise the first failure in order."""
        checks = [self._check_version, self._check_flags] if self.cli.help_args else []
        checks += [self._check_login, self._run_self_test]
        copies = anyio.Semaphore(1 if self.cli.exclusive else len(checks))
        failures: dict[int, Exception] = {}

        async def check(number: int) -> None:
            try:
                async with copies:
                    await checks[number]()
            except (OSError, ParleyError) as error:
                failures[number] = error

        async with anyio.create_task_group() as tasks:
            for number in range(len(checks)):
                tasks.start_soon(check, number)
        if failures:
            raise failures[min(failures)]
        if error := too_old_error(self.cli, self.status.version, replace(self.spec, access="edit")):
            self.status.remedy = self.status.remedy or str(error)  # it can still do the rest

    async def _check_version(self) -> None:
        self.status.version = await ask_version(self.program, self.ask) or None
        if error := too_old_error(self.cli, self.status.version, self.spec):
            raise error

    async def _run_self_test(self) -> None:
        if test := self.cli.self_test:
            done = await self.ask(*test.args)
            if done.returncode != 0:
                lines = done.stderr.decode(errors="replace").strip().splitlines()
                last = lines[-1] if lines else ""
                problem = f"{test.about} does not work here: {safe_line(last, self.env)}."
                raise AgentError("crashed", problem, test.remedy)

    async def _check_flags(self) -> None:
        helped = await self.ask(*self.cli.help_args)
        usage = (helped.stdout + helped.stderr).decode(errors="replace")
        flags = {arg.partition("=")[0] for arg in self.launch().args if arg.startswith("--")}
        if missing := flags - set(re.findall(r"--[\w-]+", usage)):
            self.status.read_only = False
            raise ParleyError(f"This version lacks {', '.join(sorted(missing))}.")

    async def _check_login(self) -> None:
        refusal = self.login.refusal()
        if refusal and not refusal.at_start:  # only a paid request would tell if it still holds
            return
        if check := self.cli.account(self.env).check:
            set_login_state(self.status, self.cli, (await self.ask(*check)).returncode == 0)
            return
        if not self.start:
            return
        try:
            async with self.start() as conversation:
                await conversation.ready()
        except AgentError as error:
            if error.kind == "not_logged_in":
                self.status.state = "not_logged_in"
                self.status.remedy = error.remedy
            elif error.kind != "rate_limited":
                raise ParleyError(error.cause) from error
        else:
            if refusal:
                self.login.worked()
                set_login_state(self.status, self.cli, True)
