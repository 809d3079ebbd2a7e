"""Formats sessions, transcripts and asks as text, for the terminal, editors and agents."""

import re
import sys
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import groupby

from parley.core.markdown import escape_markdown, safe_markdown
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

# Fillers, joiners and variation selectors: Python calls them printable, but they leave no mark.
_BLANK = re.compile(
    r"[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\ufe00-\ufe0f\uffa0"
    r"\U000e0100-\U000e01ef]"
)


def reveal_hidden(action: str) -> str:
    """Replace each invisible or control character with its code, so that a person can see it."""
    return "".join(letter if _is_visible(letter) else f"⟨U+{ord(letter):04X}⟩" for letter in action)


def _is_visible(letter: str) -> bool:
    return letter in "\n\t" or (
        letter.isprintable() and letter not in "⟨⟩" and not _BLANK.match(letter)
    )


@cache
def hidden_ranges() -> list[tuple[int, int]]:
    """Return the first and last code point of each range that `reveal_hidden` replaces."""
    ranges = []
    for is_visible, run in groupby(map(chr, range(sys.maxunicode + 1)), _is_visible):
        if not is_visible:
            letters = "".join(run)
            ranges.append((ord(letters[0]), ord(letters[-1])))
    return ranges


def describe_usage(used: Used) -> str:
    cost = f", ${used.cost:.2f}" if used.cost else ""
    return f"{count(used.turns, 'turn')}, {used.seconds / 60:.1f} min{cost}"


def tree_depths(sessions: Sequence[ListedSession]) -> dict[str, int]:
    """Return each session's depth in its tree, by id. Parents must come before their children."""
    found: dict[str, int] = {}
    for session in sessions:
        found[session.id] = found[session.parent] + 1 if session.parent in found else 0
    return found


def state_label(session: ListedSession) -> str:
    return "Stopped" if session.stopped else session.state


def describe_state(session: ListedSession) -> str:
    note = "" if session.stopped else session.note
    return f"{session.persona}#{session.id} is {state_label(session)}. {note}".strip()


def entry_heading(entry: Entry) -> str:
    return f"{entry.sender} ({entry.why or entry.kind}), {when(entry.at)}"


def todo_list(session: CrewSession) -> str:
    return "\n".join(f"[{'x' if todo.done else ' '}] {todo.text}" for todo in session.todos)


def describe_changes(turn: ChangedTurn) -> str:
    changed = "changed (undone)" if turn.undone else "changed"
    maybe = "may have changed (undone)" if turn.uncertain_undone else "may have changed"
    groups = {changed: turn.files, maybe: turn.uncertain, "kept no copy of": turn.left_out}
    said = "; ".join(f"{verb} {_join_names(names)}" for verb, names in groups.items() if names)
    return f"Turn {turn.turn} {said}."


def describe_undo(done: Undone) -> str:
    files = _join_names(done.files) or "its files were already as before"
    kept = f" These stay as they are: {_join_names(done.kept)}." if done.kept else ""
    return f"Undid turn {done.turn}: {files}.{kept}"


def _join_names(names: Sequence[str]) -> str:
    return headline(printable(", ".join(names)), 300)


def diff_report(found: TurnDiff) -> str:
    """Format a turn's diff as Markdown in which nothing loads or runs."""
    parts = [f"# Turn {found.turn}", escape_markdown(describe_changes(found))]
    if found.diff:
        parts.append(fenced(found.diff, "diff"))
    if found.uncertain_diff:
        parts.append("## Changed while a command ran, perhaps by you")
        parts.append(fenced(found.uncertain_diff, "diff"))
    return "\n\n".join(parts) + "\n"


def describe_ask(ask: Ask) -> str:
    """Describe a question or approval. For an approval, the caller must also show its `detail`."""
    if ask.kind == "question":
        return printable(f"{ask.persona} asks: {ask.text}")
    return reveal_hidden(f"{ask.persona} wants approval: {ask.text}")


def transcript_report(transcript: Transcript) -> str:
    """Format a transcript as Markdown in which nothing loads or runs."""
    return "\n\n".join(filter(None, _transcript_sections(transcript))) + "\n"


def _blockquote(text: str) -> str:
    """Quote an agent's Markdown, so that a heading in it cannot pass for another speaker's."""
    return safe_markdown("> " + printable(text).strip("\n").replace("\n", "\n> "))


def _entry_body(entry: Entry) -> str:
    if entry.is_markdown:
        return _blockquote(entry.text)
    return fenced(reveal_hidden(entry.text) if entry.kind == "event" else printable(entry.text))


def _transcript_sections(transcript: Transcript) -> Iterator[str]:
    session = transcript.session
    yield f"# {escape_markdown(session.title)}"
    yield escape_markdown(
        f"{describe_state(session)} Access: {session.access}. "
        f"Used: {describe_usage(transcript.used)}."
    )
    yield fenced(printable(todo_list(session))) if session.todos else ""
    for ask in transcript.asks:
        yield f"**Waiting for you.** {escape_markdown(describe_ask(ask))}"
        yield fenced(reveal_hidden(ask.detail)) if ask.detail else ""
    yield "\n".join(f"- {escape_markdown(describe_changes(turn))}" for turn in transcript.changes)
    if session.result:
        yield f"## Its last words\n\n{_blockquote(session.result)}"
    for entry in transcript.entries:
        if entry.kind == "tool":
            yield f"- {escape_markdown(reveal_hidden(entry.text))}"
        else:
            yield f"## {escape_markdown(entry_heading(entry))}\n\n{_entry_body(entry)}"
    if transcript.draft:
        yield f"## {escape_markdown(session.persona)} is writing\n\n{_blockquote(transcript.draft)}"
