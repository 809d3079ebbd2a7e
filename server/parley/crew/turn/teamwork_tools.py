"""The agents' tools for todos, and for working with the user and with other sessions."""

from dataclasses import replace

from pydantic import Field
from sqlalchemy import Connection

from parley.core.errors import UsageError
from parley.core.model import Model
from parley.core.text import count, storable
from parley.crew import personas
from parley.crew.requests import Name
from parley.crew.results import Todo
from parley.crew.state import inbox, limits, peers, rows
from parley.crew.state.peers import ChildSession
from parley.crew.state.turns import Effect
from parley.crew.turn.launch import choose_target, lowest_access
from parley.crew.turn.tool import MaskedText, ToolCaller, tool

MAX_DEPTH = 3
MAX_EFFECTS = 20

_END_TURN = "End your turn when you have nothing else to do: the answer will wake you."


class TodoArguments(Model):
    todos: list[Todo] = Field([], max_length=100)


class AskHumanArguments(Model):
    question: MaskedText


class SpawnArguments(Model):
    task: MaskedText = Field(description="All that it needs to know: it has not seen your session.")
    wait: bool = Field(True, description="False goes on with your todos while it works.")


class ExpertArguments(SpawnArguments):
    expert: Name


class ConsultArguments(AskHumanArguments):
    peer: Name = Field(description="Another session, or an expert's name.")


class MessageArguments(Model):
    to: Name = Field(description="Another session, or user.")
    text: MaskedText
    why: MaskedText = Field(description="In a few words.")


@tool("todos")
async def set_todos(caller: ToolCaller, arguments: TodoArguments) -> str:
    """Replace your whole todo list. While one is open, you are woken again."""
    todos = [{"text": storable(todo.text), "done": todo.done} for todo in arguments.todos]
    await caller.store.write(lambda db: rows.update(db, caller.lease.check(db).id, todos=todos))
    return f"You have {count(sum(not todo.done for todo in arguments.todos), 'open todo')}."


@tool("ask")  # not ask_user, a name that some agents reserve and hide
async def ask_human(caller: ToolCaller, arguments: AskHumanArguments) -> str:
    """Ask your human something that only they can tell you. It may take them hours."""
    _defer(
        caller,
        lambda db: inbox.create_ask(db, caller.lease.session, "question", arguments.question),
    )
    return f"It will be asked. {_END_TURN}"


@tool("spawn")
async def spawn(caller: ToolCaller, arguments: SpawnArguments) -> str:
    """Start a copy of yourself on a large part of your task. Several can work at once."""
    name = caller.persona.name
    target = caller.lease.session.target
    child = ChildSession(
        rows.new_id(), name, target, caller.access, arguments.task, "spawn", arguments.wait
    )
    return await _start_child(caller, child)


@tool("delegate")
async def delegate(caller: ToolCaller, arguments: ExpertArguments) -> str:
    """Give a task to an expert. It gets no more access than you have."""
    child = _expert_child(caller, arguments.expert, arguments.task)
    return await _start_child(caller, replace(child, blocks=arguments.wait))


@tool("consult")
async def consult(caller: ToolCaller, arguments: ConsultArguments) -> str:
    """Ask another session or an expert a question, or give a child that is done more to do."""
    session = caller.lease.session
    if peer := await _find_peer(caller, arguments.peer):
        _defer(caller, lambda db: peers.consult(db, session, peer, arguments.question))
        return f"It will be asked. {_END_TURN}"
    child = _expert_child(caller, arguments.peer, arguments.question)
    return await _start_child(caller, replace(child, why="consult", access="read"))


@tool("message")
async def send_message(caller: ToolCaller, arguments: MessageArguments) -> str:
    """Tell another session or the user something. No answer comes back."""
    session = caller.lease.session
    if arguments.to == "user":
        _defer(caller, lambda db: peers.report_to_user(db, session, arguments.text, arguments.why))
    elif peer := await _find_peer(caller, arguments.to):
        _defer(caller, lambda db: peers.send(db, session, peer, arguments.text, arguments.why))
    else:
        raise UsageError(
            f"{arguments.to} is no session that you can write to.", "Give its NAME#ID."
        )
    return "It will be sent when your turn ends."


async def _find_peer(caller: ToolCaller, name: str) -> str | None:
    """Return the id of the session that `name` means, or None if there is none.

    A session that the caller may not write to is an error if it was named by id, and None if by
    persona.
    """
    for child_id, persona in reversed(caller.children.items()):
        if name in (child_id, persona, f"{persona}#{child_id}"):
            return child_id
    if not (found := await caller.store.read(peers.find_peer, caller.lease.session, name)):
        return None
    # A session must not get another to do what it may not do itself.
    has_more_access = lowest_access(found.access, caller.access) != found.access
    if not found.stopped and (not has_more_access or found.id == caller.lease.session.parent):
        return str(found.id)
    if name == found.persona:
        return None
    problem = "was stopped by the user" if found.stopped else "has more access than you"
    raise UsageError(f"{rows.label(found)} {problem}.", "Put it in your own answer instead.")


def _expert_child(caller: ToolCaller, name: str, task: str) -> ChildSession:
    """Describe a child session for the persona `name`, with no more access than the caller."""
    persona = personas.load(name)
    target = None if persona.target else caller.lease.session.target
    choose_target(caller.project, target or persona.target)  # fails now, so the caller is told
    access = lowest_access(caller.access, persona.access)
    return ChildSession(rows.new_id(), name, target, access, task, "delegate", blocks=True)


async def _start_child(caller: ToolCaller, child: ChildSession) -> str:
    """Check the limits on depth and children, and have the child start when the turn ends."""

    def depth_and_children(db: Connection) -> tuple[int, int]:
        session = caller.lease.check(db)
        return peers.depth(db, session), limits.children_started(db, session)

    depth, started = await caller.store.read(depth_and_children)
    if depth >= MAX_DEPTH:
        raise UsageError("You are too deep in the tree to start a session.", "Do it yourself.")
    if started + len(caller.children) >= (allowed := caller.settings.budget.children):
        raise UsageError(
            f"Your budget is {count(allowed, 'session')}.",
            "Do it yourself, or ask the user: their answer renews it.",
        )
    _defer(caller, lambda db: peers.start(db, caller.lease.session, child))
    caller.children[child.id] = child.persona
    return f"{child.persona}#{child.id} will start, with {child.access} access. {_END_TURN}"


def _defer(caller: ToolCaller, effect: Effect) -> None:
    """Queue a change to be applied when the turn finishes."""
    if len(caller.effects) >= MAX_EFFECTS:
        raise UsageError(f"A turn may send {MAX_EFFECTS} things.", "End your turn.")
    caller.effects.append(effect)
