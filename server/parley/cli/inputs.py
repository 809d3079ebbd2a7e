"""What the user typed or piped in."""

import os
import re
import stat
import sys
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from parley.core.errors import UsageError
from parley.core.files import decode

if TYPE_CHECKING:
    from parley.engine.requests import Selection

MAX_PIPED_BYTES = 20_000_000
# An agent or a CI job often leaves standard input open and never writes to it. A shell's pipe
# gets longer, because the command before ours may be slow to start printing.
PIPE_PATIENCE_SECONDS = 3
SOCKET_PATIENCE_SECONDS = 0.2


def is_attended() -> bool:
    """Whether someone is there to see a question, and to answer it."""
    return bool(sys.stdin and sys.stdin.isatty() and sys.stderr.isatty())


def read_prompt(option: str | None, words: Sequence[str] | None) -> str:
    typed = " ".join(filter(None, [option, *(word for word in words or () if word != "-")]))
    piped = read_piped(optional=bool(typed) and "-" not in (words or ()))
    prompt = "\n\n".join(filter(None, [piped.rstrip("\r\n") if typed else piped, typed]))
    if not prompt.strip():
        raise UsageError("There is no prompt.", "Give one in quotes, with -p, or through a pipe.")
    return prompt


def text_of(*words: str) -> str:
    """The words, or standard input for a lone dash."""
    return read_piped(optional=False) if words == ("-",) else " ".join(words)


def read_piped(*, optional: bool) -> str:
    return decode(read_piped_bytes(optional=optional), "The piped input")


def read_piped_bytes(*, optional: bool) -> bytes:
    """All of standard input. If it is `optional`, a stream that stays silent is given up on."""
    if sys.stdin is None or sys.stdin.isatty():
        return b""
    data, failures = bytearray(), list[OSError]()
    began = threading.Event()
    source = os.dup(0)  # a reader that is given up on must not hold, or read, what 0 is next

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
    patience = SOCKET_PATIENCE_SECONDS if is_socket else PIPE_PATIENCE_SECONDS
    if optional and not began.wait(patience):
        if is_socket:
            return b""
        if not sys.stderr.isatty():
            print(
                f"Nothing was piped in within {patience} s. Pass - to wait for it.", file=sys.stderr
            )
            return b""
        print("Waiting for the piped input.", file=sys.stderr)  # a person built this pipeline
    reader.join()
    if failures and (data or not optional):  # nohup leaves an input that cannot be read at all
        raise UsageError(f"Cannot read the piped input: {failures[0].strerror}.")
    if len(data) > MAX_PIPED_BYTES:
        raise UsageError(f"The piped input is larger than {MAX_PIPED_BYTES // 10**6} MB.")
    return bytes(data)


def read_selection(word: str, folder: Path) -> "Selection":
    """`PATH`, `PATH:LINE` or `PATH:FIRST-LAST`. A file whose name ends like that is a file."""
    from parley.engine.config import validated
    from parley.engine.requests import Selection

    match = re.fullmatch(r"(.+):(\d+)(?:-(\d+))?", word)
    if not match or os.path.lexists(folder / word):
        return Selection(path=str(folder.absolute() / word))
    path, first, last = match.groups()
    fields = {"path": str(folder.absolute() / path), "start_line": first, "end_line": last}
    return validated(Selection, fields, word)
