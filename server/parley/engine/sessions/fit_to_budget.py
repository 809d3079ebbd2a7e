"""Cutting a conversation down to a number of characters, reading only its start and its end."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from parley.adapters.sessions.base import SessionTurn
from parley.core.secrets import MARK, mask, secret_values
from parley.core.text import count, fenced, headline
from parley.engine.sessions.listing import SavedSession

CALL_WIDTH = 160
LONGEST_OUTPUT = 8_000
SHORTEST_EXCERPT = 120
LATEST_OUTPUTS = 3  # a little of these is kept even at the cost of earlier turns

EARLIER = SessionTurn("gap", "earlier turns")
_NO_OUTPUT = SessionTurn("gap", "its output")
_LABELS = {"user": "User", "assistant": "Assistant", "summary": "Summary of earlier turns"}


class FittedSession(NamedTuple):
    """The turns of a session that fit a budget of characters."""

    turns: list[SessionTurn]  # masked
    whole: bool  # whether every prompt and reply is there in full

    @property
    def text(self) -> str:
        return "\n\n".join(map(turn_text, self.turns))

    @property
    def secrets(self) -> int:
        return sum(turn.text.count(MARK) for turn in self.turns)


def turn_text(turn: SessionTurn) -> str:
    """Format a turn for a prompt."""
    match turn.role:
        case "gap":
            return f"[Left out: {turn.text}]"
        case "stop":
            return f"[Stopped: {turn.text}]"
        case "call":
            return f"[Tool] {turn.text}"
        case "output":
            return fenced(turn.text)
    return f"{_LABELS[turn.role]}: {turn.text}"


def shortened(text: str, limit: int) -> str:
    """Cut the middle out of `text` so that it fits `limit`, and mark the cut."""
    if len(text) <= limit:
        return text
    kept = max(0, limit - len(f"\n[Left out: {len(text):,} characters]\n"))
    end = len(text) - kept // 2
    return f"{text[: kept - kept // 2]}\n[Left out: {len(text) - kept:,} characters]\n{text[end:]}"


def fit(session: SavedSession, budget: int) -> FittedSession:
    """Keep the first prompt and the latest turns within `budget`. Tool output gets what is left."""
    secrets = secret_values()
    latest, complete = _latest_steps(session.backward(), budget, secrets)
    whole = complete and _cost(turn for turn, _ in latest) <= budget
    opening: list[SessionTurn] = []
    if not whole:
        if goal := session.first_prompt():
            goal = _masked(goal, secrets)
            opening.append(_shortened_turn(goal, budget // 3))
        reaches_goal = complete and latest[-1][0] == goal
        if reaches_goal:
            latest.pop()
        kept = _newest_that_fit(latest, budget - _cost([*opening, EARLIER]))
        if not reaches_goal or len(kept) < len(latest):
            opening.append(EARLIER)
        latest = kept
    spare = budget - _cost([*opening, *(turn for turn, _ in latest)])
    return FittedSession([*opening, *reversed(list(_with_output(latest, spare)))], whole)


# A turn in its shortest form and, for a tool's output, the text that it could grow to.
_Step = tuple[SessionTurn, str | None]


def _latest_steps(
    backward: Iterable[SessionTurn], budget: int, secrets: Sequence[str]
) -> tuple[list[_Step], bool]:
    """Return more than enough steps to fill `budget`, last first, and whether those are all."""
    steps: list[_Step] = []
    spent = outputs = output_characters = 0
    for turn in _without_long_tool_runs(backward, max(3, budget // 1000)):
        if spent > budget:
            return steps, False
        if turn.role != "output":
            steps.append((_masked(turn, secrets), None))
        elif output_characters > budget:  # newer output will have taken the room
            steps.append((_NO_OUTPUT, None))
        else:
            text = shortened(mask(turn.text, secrets).text, LONGEST_OUTPUT)
            outputs += 1
            output_characters += len(text)
            share = budget // 20 if outputs <= LATEST_OUTPUTS else 0
            steps.append((_shorten_output(text, share), text))
        spent += min(_cost([steps[-1][0]]), budget // 2)  # a longer one will be shortened
    return steps, True


def _without_long_tool_runs(backward: Iterable[SessionTurn], most: int) -> Iterator[SessionTurn]:
    """Keep only the `most` latest of each run of tool calls."""
    calls = 0
    for turn in backward:
        if turn.role in ("call", "output"):
            if calls < most:
                yield turn
            if turn.role == "call":
                calls += 1
            continue
        if calls > most:
            yield SessionTurn("gap", count(calls - most, "tool call"))
        calls = 0
        yield turn


def _newest_that_fit(steps: Sequence[_Step], room: int) -> list[_Step]:
    kept: list[_Step] = []
    for turn, output in steps:
        # A long turn is cut to leave room for those before it, such as the prompt that it answers.
        short = _shortened_turn(turn, min(room, max(room * 2 // 3, SHORTEST_EXCERPT * 2)))
        too_little = short != turn and (output is not None or room < SHORTEST_EXCERPT)
        if too_little or _cost([short]) > room:
            break
        kept.append((short, output))
        room -= _cost([short])
    return kept


def _with_output(steps: Sequence[_Step], spare: int) -> Iterator[SessionTurn]:
    """Give the `spare` characters to tool output, the latest first."""
    for turn, output in steps:
        longer = _shorten_output(output, _cost([turn]) + spare) if output else turn
        spare -= _cost([longer]) - _cost([turn])
        yield longer


def _shorten_output(output: str, room: int) -> SessionTurn:
    whole = SessionTurn("output", output)
    if _cost([whole]) <= max(room, _cost([_NO_OUTPUT])):
        return whole
    excerpt = _shortened_turn(whole, room)
    return excerpt if room >= SHORTEST_EXCERPT and _cost([excerpt]) <= room else _NO_OUTPUT


def _shortened_turn(turn: SessionTurn, room: int) -> SessionTurn:
    return SessionTurn(turn.role, shortened(turn.text, room - _cost([turn]) + len(turn.text)))


def _masked(turn: SessionTurn, secrets: Sequence[str]) -> SessionTurn:
    """Mask a turn's secrets. It comes before any cut, which could make a secret unrecognisable."""
    text = mask(turn.text, secrets).text
    return SessionTurn(turn.role, headline(text, CALL_WIDTH) if turn.role == "call" else text)


def _cost(turns: Iterable[SessionTurn]) -> int:
    """Return how many characters the turns take in a prompt."""
    return sum(len(turn_text(turn)) + 2 for turn in turns)
