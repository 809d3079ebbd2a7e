"""Exporting a session as Markdown or JSON, with its secrets masked."""

import json
from collections.abc import Iterable, Iterator

from parley.adapters.sessions.base import SessionTurn
from parley.core.markdown import escape_markdown, safe_markdown
from parley.core.secrets import mask, secret_values
from parley.core.text import fenced, printable
from parley.engine.sessions.fit_to_budget import fit
from parley.engine.sessions.listing import SavedSession, SessionInfo

FORMAT_VERSION = 1
PREVIEW_CHARACTERS = 6_000


class SessionExport:
    """Streams a whole session as text. `secrets` counts those that are masked so far."""

    def __init__(self, session: SavedSession) -> None:
        self._session = session
        self.secrets = 0

    def markdown(self) -> Iterator[str]:
        return _as_markdown(self._session.info, self._turns())

    def json(self) -> Iterator[str]:
        about = {"version": FORMAT_VERSION, **vars(self._session.info)}
        del about["match"]
        yield f'{json.dumps(about)[:-1]}, "turns": ['
        for number, turn in enumerate(self._turns()):
            yield f"{',' if number else ''}\n  {json.dumps({'role': turn.role, 'text': turn.text})}"
        yield "\n]}\n"

    def _turns(self) -> Iterator[SessionTurn]:
        known = secret_values()
        for turn in self._session.forward():
            text, secrets = mask(turn.text, known)
            self.secrets += secrets
            yield SessionTurn(turn.role, text)


def preview(session: SavedSession) -> str:
    """Return a session's first prompt and latest turns as Markdown."""
    return "".join(_as_markdown(session.info, fit(session, PREVIEW_CHARACTERS).turns))


def _as_markdown(info: SessionInfo, turns: Iterable[SessionTurn]) -> Iterator[str]:
    facts = filter(None, [info.harness, info.id, info.cwd, info.branch])
    yield f"# {escape_markdown(info.title)}\n\n{escape_markdown(' · '.join(facts))}\n"
    speaker = None
    for role, text, *_ in turns:
        now = {"user": "User", "summary": "Summary", "gap": speaker}.get(role, info.harness)
        if now and now != speaker:
            speaker = now
            yield f"\n## {escape_markdown(speaker)}\n"
        if role == "gap":
            yield f"\n*Left out: {text}*\n"
        elif role == "stop":
            yield f"\n*Stopped: {escape_markdown(' '.join(text.split()))}*\n"
        elif role in ("call", "output"):
            yield f"\n{fenced(printable(f'> {text}' if role == 'call' else text), 'text')}\n"
        else:
            yield f"\n{safe_markdown(text)}\n"
