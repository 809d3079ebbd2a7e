"""`parley hook turn`, which an agent runs twice a turn. It loads neither typer nor pydantic."""

import sys
from collections.abc import Sequence

from parley.adapters.hosts import stop_hook
from parley.core.errors import ParleyError, as_parley_error
from parley.core.text import printable
from parley.engine.turns.events import end_turn, start_turn
from parley.engine.turns.state import HookReply


def answer_agent(words: Sequence[str]) -> int:
    """Handle the start or the end of an agent's turn, and return the exit status.

    A failure is shown to the user, and never blocks the agent.
    """
    try:
        outcome = _handle_event(words)
    except (ParleyError, OSError) as error:
        outcome = HookReply(f"This turn is not reviewed. {as_parley_error(error)}")
    message = outcome.message and printable(f"Parley: {outcome.message}")
    answer = stop_hook.answer(words[-1] if words else "", message, outcome.reason)
    print(answer.stdout)
    sys.stderr.write(answer.stderr)
    return answer.status


def _handle_event(words: Sequence[str]) -> HookReply:
    match words:
        case ["v1", "start", agent]:
            return start_turn(agent, stop_hook.read_event(sys.stdin.buffer))
        case ["v1", "end", agent]:
            return end_turn(agent, stop_hook.read_event(sys.stdin.buffer))
    raise ParleyError("The hook was installed by a newer Parley.", "Upgrade, or install it again.")
