"""An agent that is a program on this machine, as a `CliDescription` describes it."""

import re
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

import anyio

from parley.adapters.base import (
    HOSTED_TURNS_AT_ONCE,
    Agent,
    AgentError,
    AgentStatus,
    Conversation,
    Invocation,
    QuotaShare,
    Route,
    Spec,
    WarmStart,
)
from parley.adapters.cli_description import (
    SUBSCRIPTION,
    CliDescription,
    LoginInfo,
    ProgramLaunch,
    file_stamps,
)
from parley.adapters.definitions import AgentDefinition
from parley.adapters.discovery import find_command, find_program
from parley.adapters.environment import (
    FORGE_TOKENS,
    Env,
    child_environment,
    server_variables,
    user_environment,
    without_own_secrets,
)
from parley.adapters.failures import TurnError, masked_variables, safe_line, unstyled
from parley.adapters.read_access.failed_reads import ReadCheck
from parley.adapters.read_access.policy import ReadPolicy, ReadRules
from parley.adapters.routing import build_invocation, with_provider_in_model
from parley.adapters.running.conversation import CheckedConversation, ErrorAdvice, second_turn_error
from parley.adapters.running.diagnosis import ProgramChecks, set_login_state
from parley.adapters.running.exclusive import QueuedConversation
from parley.adapters.running.launch_files import write_files
from parley.adapters.running.refused_logins import Login
from parley.adapters.running.sign_in import SignInWatch
from parley.adapters.running.versions import ask_version, known_version, too_old_error
from parley.adapters.transports.recorded import RecordedSession
from parley.core import nesting
from parley.core.errors import ParleyError
from parley.core.files import private_folder
from parley.core.paths import data_folder
from parley.core.process import ProcessResult, background, run, spawn

DIAGNOSIS_SECONDS = 60
LISTING_SECONDS = 20


class ProgramAgent(Agent):
    """An agent that is an installed program, run as its `CliDescription` says."""

    def __init__(
        self, name: str, cli: CliDescription, definition: AgentDefinition, folders: Sequence[Path]
    ) -> None:
        self.name = name
        self.title = cli.title if name == cli.name else f"{cli.title} ({name})"
        self.vendor = cli.vendor
        self.multi_turn = cli.connect.multi_turn and not cli.exclusive
        self.can_edit = cli.can_edit
        self.supervisable = cli.supervisable
        self.toolless = cli.toolless
        if not cli.exclusive:
            self.turns_at_once = HOSTED_TURNS_AT_ONCE
        self.reach = cli.reach
        self.max_hidden = cli.max_hidden
        # An agent of the user's that speaks ACP fails if it has no such option to set.
        self.takes_any_effort = cli.takes_effort and definition.protocol != "acp"
        if name == cli.name:
            self.aliases = cli.aliases
            self.setup = cli.setup
            self.shim = cli.shim
            self.shim_is_headless = cli.shim_is_headless
        self._cli = cli
        self._definition = definition
        self._folders = folders

    def status(self) -> AgentStatus:
        status = AgentStatus(
            name=self.name,
            title=self.title,
            vendor=self.vendor,
            state="not_installed",
            read_only=self._cli.read_only,
            remedy=self._cli.install,
            models=list(self._cli.models),
        )
        if program := self._find():
            account = self._cli.account(self._env())
            status.path = str(program)
            status.billing = account.billing
            set_login_state(status, self._cli, account.present)
            if refusal := self._login(account).refusal():
                status.state = "not_logged_in"
                status.remedy = refusal.remedy
            if self._cli.minimums:
                status.version = known_version(self._cli, program) or None
                if error := too_old_error(self._cli, status.version, Spec(Path())):
                    status.state = "broken"
                    status.remedy = str(error)
        return status

    async def diagnose(self) -> AgentStatus:
        status = self.status()
        if status.path and (self._cli.help_args or self.multi_turn):
            program = Path(status.path)
            try:
                with anyio.fail_after(DIAGNOSIS_SECONDS):
                    if status.state == "broken":  # it may have been updated behind a shim
                        await ask_version(program, partial(self._ask, program))
                        status = self.status()
                    await self._checks(program, status).run_all()
            except AgentError as error:
                status.state = "broken"
                status.remedy = str(error)
            except (OSError, ParleyError) as error:
                problem = "it does not answer" if isinstance(error, TimeoutError) else str(error)
                status.state = "broken"
                status.remedy = f"{safe_line(problem, self._env())} {self._cli.install}"
        return status

    async def models(self) -> list[str]:
        found: list[str] = []
        if (listing := self._cli.listing) and (program := self._find()):
            with suppress(OSError, ParleyError), anyio.move_on_after(LISTING_SECONDS):
                output = (await self._ask(program, *listing.args)).stdout.decode(errors="replace")
                lines = unstyled(output).replace("\r\n", "\n")
                found = re.findall(listing.pattern, lines, re.MULTILINE)
        return list(dict.fromkeys(found or self._cli.models))

    async def quota(self) -> list[QuotaShare]:
        query = self._cli.quota
        program = self._find()
        if query and program and self.status().billing == SUBSCRIPTION:
            with suppress(OSError, ParleyError, TurnError), anyio.move_on_after(LISTING_SECONDS):
                spec = _neutral_spec()
                folder = spec.folder
                launch = query.launch(spec, self._env())
                env = child_environment(self._env(), program, self._folders, folder)
                async with spawn([program, *launch.args], cwd=folder, env=env) as child:
                    return await query.ask(child)
        return []

    def provided(self, model: str, provider: str) -> str | None:
        route = with_provider_in_model(Route(model=model, provider=provider))
        fits = self._cli.routing and self._cli.routing.provider_in_model and not route.provider
        return route.model if fits else None

    def read_rules(self, folders: Sequence[Path]) -> list[ReadRules]:
        return list(self._cli.read_rules(folders, self._env()))

    def route(self, request: Route) -> Invocation:
        if not self._cli.routing:
            return super().route(request)
        program = self._find() or Path(self._cli.program)
        call = build_invocation(self._cli.routing, request, str(program))
        call.args[:0] = (self._definition.command or [])[1:]
        env = {**self._env(), **call.env, nesting.PLAIN_RUN: "1"}
        call.environment = child_environment(env, program, self._folders, request.folder.absolute())
        call.env = masked_variables({name: env[name] for name in self._definition.env}) | call.env
        return call

    def invocation(self, spec: Spec) -> Invocation:
        launch = self._launch(spec)
        command = str(self._find() or self._cli.program)
        return Invocation(command=command, args=launch.args, env=masked_variables(launch.env))

    def startup(self, spec: Spec) -> WarmStart | None:
        plain = spec.access == "read" and not spec.supervision
        if not (self._cli.fingerprint and plain and (program := self._find())):
            return None
        env = self._env()
        binary = file_stamps(program.resolve())
        places = self._folders, spec.folder.stat().st_ino  # a project may have been cloned again
        fingerprint = binary, places, self._launch(spec), env, self._cli.fingerprint(env)
        return WarmStart(fingerprint, lambda: self._start(spec))

    @asynccontextmanager
    async def open(self, spec: Spec) -> AsyncIterator[Conversation]:
        if not self._cli.exclusive:
            async with self._start(spec) as conversation:
                yield conversation
            return
        lock_file = private_folder(data_folder()) / f"{self._cli.name}.lock"
        refusal = self._advice().explain(second_turn_error(), {})
        async with background() as tasks:
            yield QueuedConversation(lambda: self._start(spec), lock_file, tasks, refusal)

    @asynccontextmanager
    async def _start(self, spec: Spec) -> AsyncIterator[CheckedConversation]:
        program = self._find()
        if not program:
            raise AgentError("not_installed", f"{self.title} is not installed.", self._cli.install)
        spec = self._checked(spec)
        await self._refuse_if_old(program, spec)
        launch = self._launch(spec)
        cwd = launch.cwd or spec.folder
        inherited = without_own_secrets(self._env(), self._withheld(spec))
        env = child_environment(inherited | launch.env, program, self._folders, cwd)
        try:
            write_files(launch)
        except OSError as cause:
            problem = f"The settings that {self.title} starts with could not be written: {cause}."
            remedy = "Free some space, or make that folder writable."
            raise AgentError("crashed", problem, remedy) from cause
        async with AsyncExitStack() as stack:
            if launch.mirror:
                stack.callback(launch.mirror.remove_copies)
            args = list(launch.args)
            try:
                if record := launch.record:
                    file = stack.enter_context(record.file())
                    args += [record.flag, str(file)]
                starting = spawn([program, *args], cwd=cwd, env=env)
                child = await stack.enter_async_context(starting)
            except OSError as cause:
                problem = f"{self.title} could not be started: {cause}."
                raise AgentError("crashed", problem, self._cli.install) from cause
            watch = await stack.enter_async_context(SignInWatch(child).running())
            connect = launch.connect or self._cli.connect
            connecting = connect(child, launch.session_folder or cwd, spec)
            session = await stack.enter_async_context(connecting)
            probe = partial(_succeeds, [program, *launch.read_test], cwd, env)
            yield CheckedConversation(
                RecordedSession(session, record, file) if record else session,
                self._advice(),
                env,
                connect.multi_turn,
                launch.preface,
                self._cli.max_prompt,
                child,
                may_be_silent=bool(spec.supervision),
                login=self._login(self._cli.account(self._env())),
                reads=ReadCheck(spec, probe if launch.read_test else None),
                sign_in=watch,
            )

    async def _refuse_if_old(self, program: Path, spec: Spec) -> None:
        """Raise if the installed version is too old for `spec`.

        The program is run only if no file gives its version, and then at most once a day.
        """
        if not any(minimum.applies(spec) for minimum in self._cli.minimums):
            return
        version = known_version(self._cli, program, recent=True)
        if version is None or too_old_error(self._cli, version, spec):
            with suppress(OSError, ParleyError), anyio.move_on_after(LISTING_SECONDS):
                version = await ask_version(program, partial(self._ask, program))
        if error := too_old_error(self._cli, version, spec):
            raise error

    def _advice(self) -> ErrorAdvice:
        by_hand = f"Run `parley doctor`, or try `{self._cli.program}` in a terminal."
        return ErrorAdvice(self.title, self._cli.login, by_hand, self._cli.models)

    def _login(self, account: LoginInfo) -> Login:
        return Login(self.name, account, self._cli.refusals)

    def _find(self) -> Path | None:
        find = find_command if self._definition.command else find_program
        names = filter(None, (self._cli.program, self._cli.former_program))
        return next(filter(None, (find(name, self._folders) for name in names)), None)

    def _env(self) -> Env:
        return user_environment(self._definition)

    def _launch(self, spec: Spec) -> ProgramLaunch:
        env = self._env()
        launch = self._cli.launch(self._checked(spec), env)
        if spec.supervision:
            launch.env.update(server_variables(spec.supervision.server, {**env, **launch.env}))
        return launch

    def _checked(self, spec: Spec) -> Spec:
        """Return `spec` with its defaults filled in, or raise if the agent cannot run with it."""
        if spec.effort and not self._cli.takes_effort:
            problem = f"{self.title} cannot be given an effort."
            raise AgentError("refused", problem, f"Leave @{spec.effort} out of the target.")
        if spec.supervision and not self.supervisable:
            problem = f"{self.title} cannot be made to ask before it acts."
            raise AgentError("refused", problem, "Use another agent.")
        allowed = spec.supervision or spec.access == "read"
        if not (allowed or (spec.access == "edit" and self.can_edit)):
            problem = f"{self.title} cannot be given {spec.access} access."
            raise AgentError("refused", problem, "Ask for read access.")
        # A project's config can name a model, and the name becomes an argument.
        if spec.model and not re.fullmatch(r"\w[\w.:/@+\[\]() -]*", spec.model):
            problem = f"{spec.model!r} is not a model's name."
            raise AgentError("unknown_model", problem, "Write a target as agent:model@effort.")
        model = None if spec.model == "default" else spec.model
        policy = None if spec.access == "full" else spec.policy or ReadPolicy(spec.folder.resolve())
        folder = spec.folder.absolute()
        program = spec.program or self._find()
        return replace(spec, folder=folder, model=model, policy=policy, program=program)

    def _withheld(self, spec: Spec) -> list[str]:
        """Return the names of the variables to keep from the agent.

        It gets a GitHub or GitLab token only if it logs in with that, or the user allows it.
        """
        if not spec.policy:
            return []
        wanted = {*self._cli.login_tokens, *spec.policy.variables, *self._definition.env}
        return [*spec.policy.withheld, *(name for name in FORGE_TOKENS if name not in wanted)]

    def _checks(self, program: Path, status: AgentStatus) -> ProgramChecks:
        spec = _neutral_spec()
        env = self._env()
        return ProgramChecks(
            self._cli,
            program,
            status,
            spec,
            env,
            self._login(self._cli.account(env)),
            ask=partial(self._ask, program),
            launch=partial(self._launch, spec),
            start=partial(self._start, spec) if self.multi_turn else None,
        )

    async def _ask(self, program: Path, *args: str) -> ProcessResult:
        spec = _neutral_spec()
        variables = without_own_secrets(self._env()) | self._launch(spec).env
        env = child_environment(variables, program, self._folders, spec.folder)
        return await run([program, *args], cwd=spec.folder, env=env)


async def _succeeds(command: Sequence[str | Path], cwd: Path, env: Env) -> bool:
    with suppress(OSError, ParleyError), anyio.move_on_after(LISTING_SECONDS):
        return (await run(command, cwd=cwd, env=env)).returncode == 0
    return False


def _neutral_spec() -> Spec:
    """Return a `Spec` for querying the program itself, away from any project's settings."""
    return Spec(private_folder(data_folder()))
