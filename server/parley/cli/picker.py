"""Sessions as a numbered table, and choosing one of them."""

import re
import sys
from collections.abc import Callable, Sequence

from typer import Exit

from parley.cli.listing import table
from parley.core.errors import UsageError
from parley.core.text import printable
from parley.engine.sessions.catalog import Session

PAGE = 15
PREVIEW_CHARACTERS = 2_000
CANCELLED = 130


def pick(sessions: Sequence[Session], search: Callable[[str], Sequence[Session]]) -> Session:
    """Ask on standard error, so that what is then printed can be redirected."""
    start, redraw = 0, True
    while True:
        if redraw:
            page = sessions[start : start + PAGE]
            _write(table(page, start + 1, folders=len({s.info.cwd for s in sessions}) > 1) + "\n")
        more = "Enter for more, " if len(sessions) > PAGE else ""
        answer = _ask(f"Which? 1-{len(sessions)}, p NUMBER to preview, words to search, {more}q: ")
        choice = re.fullmatch(r"(p *)?(\d{1,9})", answer)
        redraw = False
        if answer == "q" or not (answer or more):
            raise Exit(CANCELLED)
        if not answer:
            start, redraw = start + PAGE if start + PAGE < len(sessions) else 0, True
        elif not choice:
            if found := search(answer):
                sessions, start, redraw = found, 0, True
            else:
                _write("No session holds those words.\n")
        elif not 1 <= int(choice[2]) <= len(sessions):
            _write(f"There is no number {choice[2]}.\n")
        elif choice[1]:
            from parley.engine.sessions.fitting import fit

            _write(f"\n{fit(sessions[int(choice[2]) - 1], PREVIEW_CHARACTERS).text}\n\n")
        else:
            return sessions[int(choice[2]) - 1]


def _ask(question: str) -> str:
    _write(question)
    if not (answer := sys.stdin.readline()):
        _write("\n")
        raise UsageError("No session was chosen.", "Give its number or id, --latest or --list.")
    return answer.strip()


def _write(text: str) -> None:
    print(printable(text), end="", file=sys.stderr, flush=True)
