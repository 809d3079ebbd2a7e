"""`parley resume --list`. It imports neither typer nor pydantic, which are slow to load."""

import json
import os
import sys
import time
from collections.abc import Sequence
from pathlib import Path

from parley.cli.stderr import say
from parley.core.text import headline
from parley.engine.sessions.catalog import SessionCatalog, as_data
from parley.engine.sessions.listing import SavedSession, SessionListing

TITLE_WIDTH = 60
BRANCH_WIDTH = 20
SKIPS_SHOWN = 5

_AGES = ((365 * 86400, "y"), (86400, "d"), (3600, "h"), (60, "m"))
_SIZES = ((10**9, "GB"), (10**6, "MB"), (10**3, "kB"), (1, "B"))


def try_fast_list(words: Sequence[str]) -> bool:
    """List the sessions if `words` ask only for that. Return False to leave them to typer."""
    flags = set()
    values = {}
    rest = iter(words)
    for word in rest:
        if word in ("--list", "--json", "--all"):
            flags.add(word)
        elif word in ("-h", "--search", "--cwd") and (value := next(rest, None)):
            values[word] = value
        else:
            return False
    if "--list" not in flags:
        return False
    catalog = SessionCatalog(Path(values.get("--cwd", "")))
    everywhere = "--all" in flags
    listing = catalog.list(values.get("-h"), values.get("--search"), everywhere=everywhere)
    report_skipped(listing)
    show_sessions(
        listing, as_json="--json" in flags, folders=everywhere, query=values.get("--search")
    )
    return True


def show_sessions(
    listing: SessionListing, *, as_json: bool, folders: bool, query: str | None
) -> None:
    sessions = listing.sessions
    if as_json:
        # par's JSON has these two fields. Building each agent's own command would be too slow.
        command = "parley resume -h {harness} {id}".format_map
        items = (s | {"delegated": False, "resume_command": command(s)} for s in as_data(sessions))
        text = "[" + ",".join(f"\n  {json.dumps(item)}" for item in items) + "\n]"
    elif sessions:
        text = session_table(sessions, folders=folders)
    else:
        say(_why_none(listing, everywhere=folders, query=query))
        return
    try:
        print(text, flush=True)
    except BrokenPipeError:  # as after `| head`; Python would flush again at exit
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def session_table(
    sessions: Sequence[SavedSession], first: int = 1, *, folders: bool = False
) -> str:
    """Format sessions as rows, numbered from `first`."""
    now = time.time()
    infos = [session.info for session in sessions]
    number_width = len(str(first + len(infos) - 1))
    agent_width = max(len(info.harness) for info in infos)
    branch_width = min(BRANCH_WIDTH, max(len(info.branch or "") for info in infos))
    lines = []
    for number, info in enumerate(infos, first):
        age = _amount(now - info.updated_ms / 1000, _AGES) or "now"
        size = _amount(info.bytes, _SIZES)
        branch = headline(info.branch or "", BRANCH_WIDTH)
        lines.append(
            f"{number:{number_width}}  {info.harness:{agent_width}}  {age:>4}  {size:>5}"
            f"  {branch:{branch_width}}  {headline(info.title, TITLE_WIDTH)}"
            + (f"  ({headline(info.cwd, 200)})" if folders else "")
        )
        if info.match and info.match != info.title:
            lines.append(f"{'':{number_width}}    {info.match}")
    return "\n".join(lines)


def report_skipped(listing: SessionListing) -> None:
    for problem in listing.skipped[:SKIPS_SHOWN]:
        say(f"Skipped {problem}.")
    if more := len(listing.skipped[SKIPS_SHOWN:]):
        say(f"Skipped {more:,} more.")


def _why_none(listing: SessionListing, *, everywhere: bool, query: str | None) -> str:
    if agent := listing.unsupported_agent:
        return f"Parley cannot read {agent}'s sessions. Try `parley resume -h {agent}`."
    where = "" if everywhere else " in this folder"
    which = " hold those words" if query else ""
    return f"No sessions{where}{which}." + ("" if everywhere else " --all covers every folder.")


def _amount(value: float, units: Sequence[tuple[int, str]]) -> str:
    """Format `value` in the largest of `units` that fits, such as "3d" or "12kB"."""
    return next((f"{value // size:.0f}{unit}" for size, unit in units if value >= size), "")
