"""`parley resume --list`, which loads neither typer nor pydantic: they take longer than it does."""

import json
import os
import sys
import time
from collections.abc import Sequence
from pathlib import Path

from parley.cli.stderr import say
from parley.core.text import headline
from parley.engine.sessions.catalog import Catalog, Listing, Session, as_data

TITLE_WIDTH = 60
BRANCH_WIDTH = 20
SKIPS_SHOWN = 5

_AGES = ((365 * 86400, "y"), (86400, "d"), (3600, "h"), (60, "m"))
_SIZES = ((10**9, "GB"), (10**6, "MB"), (10**3, "kB"), (1, "B"))


def listed_at_once(words: Sequence[str]) -> bool:
    """List, if that is plainly all that `words` ask for. Anything else is typer's to read."""
    flags, values, rest = set(), {}, iter(words)
    for word in rest:
        if word in ("--list", "--json", "--all"):
            flags.add(word)
        elif word in ("-h", "--search", "--cwd") and (value := next(rest, None)):
            values[word] = value
        else:
            return False
    if "--list" not in flags:
        return False
    catalog, everywhere = Catalog(Path(values.get("--cwd", ""))), "--all" in flags
    listing = catalog.list(values.get("-h"), values.get("--search"), everywhere=everywhere)
    report_skipped(listing)
    show(listing, as_json="--json" in flags, folders=everywhere, query=values.get("--search"))
    return True


def show(listing: Listing, *, as_json: bool, folders: bool, query: str | None) -> None:
    sessions = listing.sessions
    if as_json:
        # The last two are par's. A native command for each would take longer than the listing.
        command = "parley resume -h {harness} {id}".format_map
        items = (s | {"delegated": False, "resume_command": command(s)} for s in as_data(sessions))
        text = "[" + ",".join(f"\n  {json.dumps(item)}" for item in items) + "\n]"
    elif sessions:
        text = table(sessions, folders=folders)
    else:
        say(_why_none(listing, everywhere=folders, query=query))
        return
    try:
        print(text, flush=True)
    except BrokenPipeError:  # as after `| head`; Python would flush again at exit
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def table(sessions: Sequence[Session], first: int = 1, *, folders: bool = False) -> str:
    now, infos = time.time(), [session.info for session in sessions]
    numbers = len(str(first + len(infos) - 1))
    agents = max(len(info.harness) for info in infos)
    branches = min(BRANCH_WIDTH, max(len(info.branch or "") for info in infos))
    lines = []
    for number, info in enumerate(infos, first):
        age = _amount(now - info.updated_ms / 1000, _AGES) or "now"
        size = _amount(info.bytes, _SIZES)
        branch = headline(info.branch or "", BRANCH_WIDTH)
        lines.append(
            f"{number:{numbers}}  {info.harness:{agents}}  {age:>4}  {size:>5}"
            f"  {branch:{branches}}  {headline(info.title, TITLE_WIDTH)}"
            + (f"  ({headline(info.cwd, 200)})" if folders else "")
        )
        if info.match and info.match != info.title:
            lines.append(f"{'':{numbers}}    {info.match}")
    return "\n".join(lines)


def report_skipped(listing: Listing) -> None:
    for problem in listing.skipped[:SKIPS_SHOWN]:
        say(f"Skipped {problem}.")
    if more := len(listing.skipped[SKIPS_SHOWN:]):
        say(f"Skipped {more:,} more.")


def _why_none(listing: Listing, *, everywhere: bool, query: str | None) -> str:
    if agent := listing.unreadable:
        return f"Parley cannot read {agent}'s sessions. Try `parley resume -h {agent}`."
    where = "" if everywhere else " in this folder"
    which = " hold those words" if query else ""
    return f"No sessions{where}{which}." + ("" if everywhere else " --all covers every folder.")


def _amount(value: float, units: Sequence[tuple[int, str]]) -> str:
    return next((f"{value // size:.0f}{unit}" for size, unit in units if value >= size), "")
