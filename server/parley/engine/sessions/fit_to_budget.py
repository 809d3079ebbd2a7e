"""Cutting a conversation down to a number of characters, reading only its start and its end."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from parley.adapters.sessions.base import SessionTurn
from parley.core.secrets import MARK, mask, secret_values
from parley.core.text import count, fenced, headline
from parley.engine.sessions.catalog import SavedSession

CALL_WIDTH = 160
LONGEST_OUTPUT = 8_000
SHORTEST_EXCERPT = 120
LATEST_OUTPUTS = 3  # a little of these is kept even at the cost of earlier turns

EARLIER = SessionTurn("gap", "earlier turns")
_NO_OUTPUT = SessionTurn("gap", "its output")
_LABELS = {"user": "User", "assistant": "Assistant", "summary": "Summary of earlier turns"}


class FittedSession(NamedTuple):
    turns: list[SessionTurn]  # masked
    whole: bool  # whether every prompt and reply is there in full

    @property
    def text(self) -> str:
        return "\n\n".join(map(turn_text, self.turns))

    @property
    def secrets(self) -> int:
        return sum(turn.text.count(MARK) for turn in self.turns)


def turn_text(turn: SessionTurn) -> str:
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
    """Both ends of `text`, which in a log or a long request are what matters."""
    if len(text) <= limit:
        return text
    kept = max(0, limit - len(f"\n[Left out: {len(text):,} characters]\n"))
    end = len(text) - kept // 2
    return f"{text[: kept - kept // 2]}\n[Left out: {len(text) - kept:,} characters]\n{text[end:]}"


def fit(session: SavedSession, budget: int) -> FittedSession:
    """The goal and the latest turns. What tools printed gets the room that they leave."""
    secrets = secret_values()
    latest, complete = _latest(session.backward(), budget, secrets)
    whole = complete and _cost(turn for turn, _ in latest) <= budget
    opening: list[SessionTurn] = []
    if not whole:
        if goal := session.goal():
            goal = _masked(goal, secrets)
            opening.append(_within(goal, budget // 3))
        if reaches_goal := complete and latest[-1][0] == goal:
            latest.pop()
        kept = _newest_that_fit(latest, budget - _cost([*opening, EARLIER]))
        if not reaches_goal or len(kept) < len(latest):
            opening.append(EARLIER)
        latest = kept
    spare = budget - _cost([*opening, *(turn for turn, _ in latest)])
    return FittedSession([*opening, *reversed(list(_with_output(latest, spare)))], whole)


# A turn in its shortest form and, for a tool's output, the text that it could grow to.
_Step = tuple[SessionTurn, str | None]


def _latest(
    backward: Iterable[SessionTurn], budget: int, secrets: Sequence[str]
) -> tuple[list[_Step], bool]:
    """More than enough steps to fill `budget`, last first, and whether those are all."""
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
            outputs, output_characters = outputs + 1, output_characters + len(text)
            share = budget // 20 if outputs <= LATEST_OUTPUTS else 0
            steps.append((_excerpt(text, share), text))
        spent += min(_cost([steps[-1][0]]), budget // 2)  # a longer one will be shortened
    return steps, True


def _without_long_tool_runs(backward: Iterable[SessionTurn], most: int) -> Iterator[SessionTurn]:
    """Of each run of tool calls, only the `most` latest."""
    calls = 0
    for turn in backward:
        if turn.role in ("call", "output"):
            if calls < most:
                yield turn
            calls += turn.role == "call"
            continue
        if calls > most:
            yield SessionTurn("gap", count(calls - most, "tool call"))
        calls = 0
        yield turn


def _newest_that_fit(steps: Sequence[_Step], room: int) -> list[_Step]:
    kept: list[_Step] = []
    for turn, output in steps:
        # One long turn gives way to those before it, such as the prompt that it answers.
        short = _within(turn, min(room, max(room * 2 // 3, SHORTEST_EXCERPT * 2)))
        too_little = short != turn and (output is not None or room < SHORTEST_EXCERPT)
        if too_little or _cost([short]) > room:
            break
        kept.append((short, output))
        room -= _cost([short])
    return kept


def _with_output(steps: Sequence[_Step], spare: int) -> Iterator[SessionTurn]:
    for turn, output in steps:
        longer = _excerpt(output, _cost([turn]) + spare) if output else turn
        spare -= _cost([longer]) - _cost([turn])
        yield longer


def _excerpt(output: str, room: int) -> SessionTurn:
    whole = SessionTurn("output", output)
    if _cost([whole]) <= max(room, _cost([_NO_OUTPUT])):
        return whole
    excerpt = _within(whole, room)
    return excerpt if room >= SHORTEST_EXCERPT and _cost([excerpt]) <= room else _NO_OUTPUT


def _within(turn: SessionTurn, room: int) -> SessionTurn:
    return SessionTurn(turn.role, shortened(turn.text, room - _cost([turn]) + len(turn.text)))


def _masked(turn: SessionTurn, secrets: Sequence[str]) -> SessionTurn:
    """Masking comes before any cut, which could leave half a secret that looks like none."""
    text = mask(turn.text, secrets).text
    return SessionTurn(turn.role, headline(text, CALL_WIDTH) if turn.role == "call" else text)


def _cost(turns: Iterable[SessionTurn]) -> int:
    return sum(len(turn_text(turn)) + 2 for turn in turns)
