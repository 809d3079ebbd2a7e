"""Building a hand-off brief, for an agent that cannot take a whole history. No model is used."""

import os
import re
from collections import deque
from collections.abc import Iterable

from parley.core.secrets import mask, secret_values
from parley.core.text import fenced, headline
from parley.engine.sessions.fit_to_budget import fit, shortened
from parley.engine.sessions.listing import SavedSession

BRIEF_CHARACTERS = 20_000  # it may have to be an argument, and Windows allows 32,767 in all
MAX_ITEMS = 12
MAX_FILES = 30

_DECISION = re.compile(
    r"\b(decid|decision|agreed|chose|settled on|instead of|rather than|go(ing)? with|"
    r"(we'll|we will|let's) (use|keep)|do not use|don't use|never use|must not)",
    re.IGNORECASE,
)
_NEXT = re.compile(r"\b(next|remain|still (need|to)|to ?do|left to|not yet)", re.IGNORECASE)
_PREFACE = """\
You are taking over a conversation that I had with another coding agent. This brief is quoted \
from it."""


def hand_off_brief(session: SavedSession, state: str = "") -> str:
    """Quote a session's goal, decisions, files, next steps and recent turns.

    `state` is the text from `state_of_work`.
    """
    secrets = secret_values()
    goal = summary = request = reply = ""
    decisions: deque[str] = deque(maxlen=MAX_ITEMS)
    files: deque[str] = deque(maxlen=MAX_FILES)
    plan: tuple[str, ...] = ()
    for turn in session.forward():
        _remember(files, turn.files)
        plan = plan if turn.steps is None else turn.steps
        if turn.role == "summary":
            summary = turn.text
        elif turn.role == "user":
            goal = goal or turn.text
            request = turn.text
            reply = ""
        elif turn.role == "assistant":
            reply = turn.text
        if turn.role in ("user", "assistant") and _DECISION.search(turn.text):
            _remember(decisions, _matching_sentences(mask(turn.text, secrets).text, _DECISION))

    def quoted(text: str, limit: int) -> str:
        return fenced(shortened(mask(text, secrets).text, limit)) if text else ""

    def listed(items: Iterable[str], width: int = 200) -> str:
        return "\n".join(f"- {headline(mask(item, secrets).text, width)}" for item in items)

    steps = [*plan, *_matching_sentences(mask(reply, secrets).text, _NEXT)]
    if request and not reply:
        steps.append(f"Not answered yet: {request}")
    inside = session.info.cwd + os.sep
    sections = {
        "Goal": quoted(goal, 2_000),
        **({"The other agent's last summary": quoted(summary, 3_000)} if summary else {}),
        "Decisions": listed(decisions),
        "Files touched": listed((path.removeprefix(inside) for path in files), 100),
        "Next steps": listed(steps[:MAX_ITEMS]),
    }
    parts = [f"# {title}\n\n{text or 'None found.'}" for title, text in sections.items()]
    if state:
        parts.append(state)
    start = "\n\n".join([f"Continuing: {session.info.title}", _PREFACE, *parts, "# Recent turns"])
    return f"{start}\n\n{fenced(fit(session, BRIEF_CHARACTERS - len(start)).text)}"


def _matching_sentences(text: str, sign: re.Pattern[str]) -> list[str]:
    return [part for part in re.split(r"(?<=[.!?])\s+|\n", text) if sign.search(part)]


def _remember(latest: deque[str], items: Iterable[str]) -> None:
    """Move or add each item to the end of `latest`."""
    for item in items:
        if item in latest:
            latest.remove(item)
        latest.append(item)
