"""A session for people and programs to read, with its secrets masked."""

import json
from collections.abc import Iterable, Iterator

from parley.adapters.sessions.base import Turn
from parley.core.secrets import mask, secret_values
from parley.core.text import fenced, printable
from parley.engine.markdown import inert, literal
from parley.engine.sessions.catalog import Session, SessionInfo
from parley.engine.sessions.fitting import fit

FORMAT_VERSION = 1
PREVIEW_CHARACTERS = 6_000


class Export:
    """The whole session, a piece at a time. `secrets` counts those masked so far."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self.secrets = 0

    def markdown(self) -> Iterator[str]:
        return _markdown(self._session.info, self._turns())

    def json(self) -> Iterator[str]:
        about = {"version": FORMAT_VERSION, **vars(self._session.info)}
        del about["match"]
        yield f'{json.dumps(about)[:-1]}, "turns": ['
        for number, turn in enumerate(self._turns()):
            yield f"{',' if number else ''}\n  {json.dumps({'role': turn.role, 'text': turn.text})}"
        yield "\n]}\n"

    def _turns(self) -> Iterator[Turn]:
        known = secret_values()
        for turn in self._session.forward():
            text, secrets = mask(turn.text, known)
            self.secrets += secrets
            yield Turn(turn.role, text)


def preview(session: Session) -> str:
    """Its goal and its latest turns, as Markdown."""
    return "".join(_markdown(session.info, fit(session, PREVIEW_CHARACTERS).turns))


def _markdown(info: SessionInfo, turns: Iterable[Turn]) -> Iterator[str]:
    facts = filter(None, [info.harness, info.id, info.cwd, info.branch])
    yield f"# {literal(info.title)}\n\n{literal(' · '.join(facts))}\n"
    speaker = None
    for role, text, *_ in turns:
        now = {"user": "User", "summary": "Summary", "gap": speaker}.get(role, info.harness)
        if now and now != speaker:
            yield f"\n## {literal(speaker := now)}\n"
        if role == "gap":
            yield f"\n*Left out: {text}*\n"
        elif role == "stop":
            yield f"\n*Stopped: {literal(' '.join(text.split()))}*\n"
        elif role in ("call", "output"):
            yield f"\n{fenced(printable(f'> {text}' if role == 'call' else text), 'text')}\n"
        else:
            yield f"\n{inert(text)}\n"
