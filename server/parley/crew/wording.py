"""Sessions, transcripts and requests in words, for every surface that shows them as text."""

import re
import sys
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import groupby

from parley.core.text import count, fenced, headline, printable
from parley.core.times import when
from parley.crew.results import (
    Ask,
    ChangedTurn,
    CrewSession,
    Entry,
    ListedSession,
    Transcript,
    TurnDiff,
    Undone,
    Used,
)
from parley.engine.markdown import inert, literal

# Fillers, joiners and variation selectors: Python calls them printable, but they leave no mark.
_BLANK = re.compile(
    r"[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\ufe00-\ufe0f\uffa0"
    r"\U000e0100-\U000e01ef]"
)


def exact(action: str) -> str:
    """An action to be approved, with what a screen would hide or obey spelled out."""
    return "".join(letter if _is_plain(letter) else f"⟨U+{ord(letter):04X}⟩" for letter in action)


def _is_plain(letter: str) -> bool:
    return letter in "\n\t" or (
        letter.isprintable() and letter not in "⟨⟩" and not _BLANK.match(letter)
    )


@cache
def unseen_ranges() -> list[tuple[int, int]]:
    """The first and last code of each run of characters that `exact` spells out."""
    ranges = []
    for is_plain, run in groupby(map(chr, range(sys.maxunicode + 1)), _is_plain):
        if not is_plain:
            letters = "".join(run)
            ranges.append((ord(letters[0]), ord(letters[-1])))
    return ranges


def usage(used: Used) -> str:
    cost = f", ${used.cost:.2f}" if used.cost else ""
    return f"{count(used.turns, 'turn')}, {used.seconds / 60:.1f} min{cost}"


def levels(sessions: Sequence[ListedSession]) -> dict[str, int]:
    """How deep each is in its tree. A parent comes before its children."""
    found: dict[str, int] = {}
    for session in sessions:
        found[session.id] = found.get(session.parent or "", -1) + 1
    return found


def state(session: ListedSession) -> str:
    return "Stopped" if session.stopped else session.state


def standing(session: ListedSession) -> str:
    note = "" if session.stopped else session.note
    return f"{session.persona}#{session.id} is {state(session)}. {note}".strip()


def heading(entry: Entry) -> str:
    return f"{entry.sender} ({entry.why or entry.kind}), {when(entry.at)}"


def todos(session: CrewSession) -> str:
    return "\n".join(f"[{'x' if todo.done else ' '}] {todo.text}" for todo in session.todos)


def changes(turn: ChangedTurn) -> str:
    groups = {
        "changed" + " (undone)" * turn.undone: turn.files,
        "may have changed" + " (undone)" * turn.uncertain_undone: turn.uncertain,
        "kept no copy of": turn.left_out,
    }
    said = "; ".join(f"{verb} {_names(names)}" for verb, names in groups.items() if names)
    return f"Turn {turn.turn} {said}."


def undone(done: Undone) -> str:
    files = _names(done.files) or "its files were already as before"
    kept = f" These stay as they are: {_names(done.kept)}." if done.kept else ""
    return f"Undid turn {done.turn}: {files}.{kept}"


def _names(names: Sequence[str]) -> str:
    return headline(printable(", ".join(names)), 300)


def diff_report(found: TurnDiff) -> str:
    """As Markdown in which nothing loads or runs."""
    parts = [f"# Turn {found.turn}", literal(changes(found))]
    if found.diff:
        parts.append(fenced(found.diff, "diff"))
    if found.uncertain_diff:
        parts.append("## Changed while a command ran, perhaps by you")
        parts.append(fenced(found.uncertain_diff, "diff"))
    return "\n\n".join(parts) + "\n"


def request(ask: Ask) -> str:
    """An approval's `exact` action must be shown as well."""
    if ask.kind == "question":
        return printable(f"{ask.persona} asks: {ask.text}")
    return exact(f"{ask.persona} wants approval: {ask.text}")


def report(transcript: Transcript) -> str:
    """As Markdown in which nothing loads or runs."""
    return "\n\n".join(filter(None, _sections(transcript))) + "\n"


def _quoted(text: str) -> str:
    """Set apart, so that a heading in it cannot pass for another speaker's."""
    return inert("> " + printable(text).strip("\n").replace("\n", "\n> "))


def _body(entry: Entry) -> str:
    if entry.is_markdown:
        return _quoted(entry.text)
    return fenced(exact(entry.text) if entry.kind == "event" else printable(entry.text))


def _sections(transcript: Transcript) -> Iterator[str]:
    session = transcript.session
    yield f"# {literal(session.title)}"
    yield literal(f"{standing(session)} Access: {session.access}. Used: {usage(transcript.used)}.")
    yield fenced(printable(todos(session))) if session.todos else ""
    for ask in transcript.asks:
        yield f"**Waiting for you.** {literal(request(ask))}"
        yield fenced(exact(ask.detail)) if ask.detail else ""
    yield "\n".join(f"- {literal(changes(turn))}" for turn in transcript.changes)
    if session.result:
        yield f"## Its last words\n\n{_quoted(session.result)}"
    for entry in transcript.entries:
        if entry.kind == "tool":
            yield f"- {literal(exact(entry.text))}"
        else:
            yield f"## {literal(heading(entry))}\n\n{_body(entry)}"
    if transcript.draft:
        yield f"## {literal(session.persona)} is writing\n\n{_quoted(transcript.draft)}"
