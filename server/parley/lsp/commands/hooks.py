"""Commands for the hook that has an agent's turns reviewed."""

from lsprotocol import types
from pydantic import Field

from parley.engine.turns.installing import TurnHook, TurnHookStatus, statuses
from parley.lsp.session import InFolder, Session, command


class HookArguments(InFolder):
    agent: str | None = Field(None, description="Whose turns. The user is asked when it is absent.")


@command("parley.installHook")
async def install_hook(session: Session, arguments: HookArguments) -> TurnHookStatus | None:
    """Have other vendors review each of an agent's turns in this project."""
    session.editor.require_trust("no hook was installed")
    project = session.editor.project(arguments.uri)
    agent = arguments.agent or await session.editor.ask(
        "Whose turns should be reviewed?", *(each.agent for each in statuses(project))
    )
    return _told(session, await TurnHook(project, agent).install()) if agent else None


@command("parley.hookStatus")
async def hook_status(session: Session, arguments: InFolder) -> list[TurnHookStatus]:
    """Say whose turns are reviewed in this project, and how the last review went."""
    found = statuses(session.editor.project(arguments.uri))
    for status in [each for each in found if each.on] or [None]:
        _told(session, status)
    return found


@command("parley.removeHook")
async def remove_hook(session: Session, arguments: HookArguments) -> TurnHookStatus | None:
    """Stop reviewing an agent's turns in this project."""
    project = session.editor.project(arguments.uri)
    agent = arguments.agent
    if not agent:
        hooked = [each.agent for each in statuses(project) if each.on]
        if not hooked:
            return _told(session, None)
        agent = await session.editor.ask("Whose turns should no longer be reviewed?", *hooked)
    return _told(session, await TurnHook(project, agent).remove()) if agent else None


def _told(session: Session, status: TurnHookStatus | None) -> TurnHookStatus | None:
    if status is None:
        session.editor.tell("No agent's turns are reviewed in this project.")
    else:
        tone = types.MessageType.Warning if status.problems else types.MessageType.Info
        session.editor.tell(status.described(), tone)
    return status
