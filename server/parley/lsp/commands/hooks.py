"""Commands for the hook that has an agent's turns reviewed."""

from lsprotocol import types
from pydantic import Field

from parley.engine.turns.installation import TurnHook, TurnHookStatus, statuses
from parley.lsp.session import EditorSession, InFolder, command

NO_HOOKS = "No agent's turns are reviewed in this project."


class HookArguments(InFolder):
    """The arguments of `parley.installHook` and `parley.removeHook`."""

    agent: str | None = Field(None, description="Whose turns. The user is asked when it is absent.")


@command("parley.installHook")
async def install_hook(session: EditorSession, arguments: HookArguments) -> TurnHookStatus | None:
    """Have other vendors review each of an agent's turns in this project."""
    session.editor.require_trust("no hook was installed")
    project = session.editor.project(arguments.uri)
    agent = arguments.agent
    if not agent:
        agents = [each.agent for each in statuses(project)]
        agent = await session.editor.ask("Whose turns should be reviewed?", *agents)
    return _announce_status(session, await TurnHook(project, agent).install()) if agent else None


@command("parley.hookStatus")
async def hook_status(session: EditorSession, arguments: InFolder) -> list[TurnHookStatus]:
    """Say whose turns are reviewed in this project, and how the last review went."""
    found = statuses(session.editor.project(arguments.uri))
    for status in found:
        if status.on:
            _announce_status(session, status)
    if not any(status.on for status in found):
        session.editor.tell(NO_HOOKS)
    return found


@command("parley.removeHook")
async def remove_hook(session: EditorSession, arguments: HookArguments) -> TurnHookStatus | None:
    """Stop reviewing an agent's turns in this project."""
    project = session.editor.project(arguments.uri)
    agent = arguments.agent
    if not agent:
        hooked = [each.agent for each in statuses(project) if each.on]
        if not hooked:
            session.editor.tell(NO_HOOKS)
            return None
        agent = await session.editor.ask("Whose turns should no longer be reviewed?", *hooked)
    return _announce_status(session, await TurnHook(project, agent).remove()) if agent else None


def _announce_status(session: EditorSession, status: TurnHookStatus) -> TurnHookStatus:
    kind = types.MessageType.Warning if status.problems else types.MessageType.Info
    session.editor.tell(status.described(), kind)
    return status
