"""Reading what the user typed or piped in."""

import os
import re
import stat
import sys
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from parley.cli.stderr import say
from parley.core.errors import UsageError
from parley.core.files import decode
from parley.core.text import printable

if TYPE_CHECKING:
    from parley.engine.requests import Selection

MAX_PIPED_BYTES = 20_000_000
# An agent or a CI job often leaves standard input open and never writes to it. A shell's pipe
# gets longer, because the command before ours may be slow to start printing.
PIPE_TIMEOUT_SECONDS = 3
SOCKET_TIMEOUT_SECONDS = 0.2


def is_interactive() -> bool:
    """Whether a user at a terminal can see a question and answer it."""
    return bool(sys.stdin and sys.stdin.isatty() and sys.stderr.isatty())


def read_answer(question: str) -> str | None:
    """Ask on standard error, and read one line. Return None if the input has ended."""
    print(printable(question), end="", file=sys.stderr, flush=True)
    answer = sys.stdin.readline()
    return answer.strip() if answer else None


def expand_number(word: str, names: Sequence[str]) -> str:
    """Replace the menu number that `word` starts with by its name, so `2@high` is `NAME@high`."""
    match = re.fullmatch(r"(\d{1,3})([:@].*|)", word)
    if match and 1 <= int(match[1]) <= len(names):
        return names[int(match[1]) - 1] + match[2]
    return word


def read_prompt(option: str | None, words: Sequence[str] | None) -> str:
    """Build the prompt from the piped input, the -p option and the loose words, in that order."""
    words = words or ()
    typed = " ".join(filter(None, [option, *(word for word in words if word != "-")]))
    piped = read_piped(optional=bool(typed) and "-" not in words)
    if typed:
        piped = piped.rstrip("\r\n")
    prompt = "\n\n".join(filter(None, [piped, typed]))
    if not prompt.strip():
        raise UsageError("There is no prompt.", "Give one in quotes, with -p, or through a pipe.")
    return prompt


def words_or_stdin(*words: str) -> str:
    """Join the words, or read standard input if the only word is a dash."""
    return read_piped(optional=False) if words == ("-",) else " ".join(words)


def read_piped(*, optional: bool) -> str:
    return decode(read_piped_bytes(optional=optional), "The piped input")


def read_piped_bytes(*, optional: bool) -> bytes:
    """Read all of standard input. If it is `optional`, give up when nothing arrives."""
    if sys.stdin is None or sys.stdin.isatty():
        return b""
    data = bytearray()
    failures: list[OSError] = []
    began = threading.Event()
    # A copy, so that an abandoned reader never reads from whatever later replaces standard input.
    source = os.dup(0)

    def read() -> None:
        try:
            while len(data) <= MAX_PIPED_BYTES and (chunk := os.read(source, 1 << 16)):
                data.extend(chunk)
                began.set()
        except OSError as error:
            failures.append(error)
        began.set()

    reader = threading.Thread(target=read, daemon=True)
    reader.start()
    is_socket = stat.S_ISSOCK(os.fstat(0).st_mode)
    timeout = SOCKET_TIMEOUT_SECONDS if is_socket else PIPE_TIMEOUT_SECONDS
    if optional and not began.wait(timeout):
        if is_socket:
            return b""
        if not sys.stderr.isatty():
            say(f"Nothing was piped in within {timeout} s. Pass - to wait for it.")
            return b""
        say("Waiting for the piped input.")  # a person built this pipeline
    reader.join()
    if failures and (data or not optional):  # nohup leaves an input that cannot be read at all
        raise UsageError(f"Cannot read the piped input: {failures[0].strerror}.")
    if len(data) > MAX_PIPED_BYTES:
        raise UsageError(f"The piped input is larger than {MAX_PIPED_BYTES // 10**6} MB.")
    return bytes(data)


def read_selection(word: str, folder: Path) -> "Selection":
    """Parse `PATH`, `PATH:LINE` or `PATH:FIRST-LAST`. An existing file of that name wins."""
    from parley.engine.requests import Selection
    from parley.engine.settings.config import validated

    match = re.fullmatch(r"(.+):(\d+)(?:-(\d+))?", word)
    if not match or os.path.lexists(folder / word):
        return Selection(path=str(folder.absolute() / word))
    path, first, last = match.groups()
    fields = {"path": str(folder.absolute() / path), "start_line": first, "end_line": last}
    return validated(Selection, fields, word)
