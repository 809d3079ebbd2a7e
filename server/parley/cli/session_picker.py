"""The prompt with which `parley resume` lets the user choose a session."""

import re
from collections.abc import Callable, Sequence

from typer import Exit

from parley.cli.exit_status import CANCELLED
from parley.cli.inputs import read_answer
from parley.cli.session_list import session_table
from parley.cli.stderr import say
from parley.core.errors import UsageError
from parley.engine.sessions.listing import SavedSession

PAGE_SIZE = 15
PREVIEW_CHARACTERS = 2_000


def pick_session(
    sessions: Sequence[SavedSession], search: Callable[[str], Sequence[SavedSession]]
) -> SavedSession:
    """Ask the user to choose a session. It asks on standard error, so output can be redirected."""
    start = 0
    _show_page(sessions, start)
    while True:
        more = "Enter for more, " if len(sessions) > PAGE_SIZE else ""
        answer = _read_choice(
            f"Which? 1-{len(sessions)}, p NUMBER to preview, words to search, {more}q: "
        )
        choice = re.fullmatch(r"(?P<preview>p *)?(?P<number>\d{1,9})", answer)
        if answer == "q" or not (answer or more):
            raise Exit(CANCELLED)
        if not answer:
            start = start + PAGE_SIZE if start + PAGE_SIZE < len(sessions) else 0
            _show_page(sessions, start)
        elif not choice:
            if found := search(answer):
                sessions = found
                start = 0
                _show_page(sessions, start)
            else:
                say("No session holds those words.")
        elif not 1 <= int(choice["number"]) <= len(sessions):
            say(f"There is no number {choice['number']}.")
        elif choice["preview"]:
            from parley.engine.sessions.fit_to_budget import fit

            say(f"\n{fit(sessions[int(choice['number']) - 1], PREVIEW_CHARACTERS).text}\n")
        else:
            return sessions[int(choice["number"]) - 1]


def _show_page(sessions: Sequence[SavedSession], start: int) -> None:
    folders = {session.info.cwd for session in sessions}
    say(session_table(sessions[start : start + PAGE_SIZE], start + 1, folders=len(folders) > 1))


def _read_choice(question: str) -> str:
    answer = read_answer(question)
    if answer is None:
        say("")
        raise UsageError("No session was chosen.", "Give its number or id, --latest or --list.")
    return answer
