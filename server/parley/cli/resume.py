"""`parley resume`."""

import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, NoReturn

from typer import Argument, Exit, Option

from parley.cli.handover import hand_terminal_to
from parley.cli.options import HERE, CwdOption, DataFormatOption, target_option
from parley.cli.session_list import report_skipped, show_sessions
from parley.cli.session_picker import pick_session
from parley.cli.stderr import say
from parley.core.errors import ParleyError, UsageError
from parley.core.text import count, printable
from parley.engine.sessions.catalog import (
    LATEST,
    SHORTEST_PREFIX,
    NoSuchSessionError,
    SessionCatalog,
)
from parley.engine.sessions.listing import SavedSession, SessionListing

if TYPE_CHECKING:
    from parley.engine.sessions.resume import Resumption

MAX_NUMBER_DIGITS = 6


def resume(
    selector: Annotated[
        str | None,
        Argument(
            metavar="NUMBER|ID", help="Without it, you choose from a list.", show_default=False
        ),
    ] = None,
    agent: Annotated[
        str | None, Option("--harness", "-h", metavar="AGENT", help="Only this agent's sessions.")
    ] = None,
    search: Annotated[
        str | None, Option(metavar="WORDS", help="Only sessions that contain these words.")
    ] = None,
    everywhere: Annotated[
        bool, Option("--all", help="Include the sessions of every folder.")
    ] = False,
    latest: Annotated[
        bool, Option("--latest", "--last", help="Choose the newest session.")
    ] = False,
    only_list: Annotated[bool, Option("--list", "--ls", help="Only list the sessions.")] = False,
    into: Annotated[
        str | None, target_option(about="Continue the session in this other agent.")
    ] = None,
    export: Annotated[
        Literal["markdown", "json"] | None, Option(help="Print the session, with secrets masked.")
    ] = None,
    only_print: Annotated[
        bool, Option("--print", help="Only print the command that resumes it.")
    ] = False,
    yolo: Annotated[
        bool, Option("--yolo/--no-yolo", help="Let the agent act without asking.")
    ] = False,
    cwd: CwdOption = HERE,
    as_json: Annotated[bool, Option("--json", help="The same as --format json.")] = False,
    output: DataFormatOption = "text",
) -> None:
    """Find a past session of any agent, and continue it in that agent or another."""
    as_json = as_json or output == "json"
    chosen = bool(selector or latest)
    modes = [mode for mode in (only_list, into, export) if mode]
    if len(modes) > 1 or (only_list and selector):
        raise UsageError("--list, --into and --export do not go together, nor --list and an id.")
    if selector and latest:
        raise UsageError(f"{selector} and --latest both choose the session.", "Give one of them.")
    if selector and selector.startswith("-"):
        raise UsageError("A resume takes no flags of the agent's.", "--print gives its command.")
    catalog = SessionCatalog(cwd)
    listing = catalog.list(agent, search, everywhere=everywhere)
    report_skipped(listing)
    if only_list or (as_json and not (chosen or into or export)):
        if latest:
            listing = listing._replace(sessions=_newest_session(listing))
        show_sessions(listing, as_json=as_json, folders=everywhere, query=search)
        return

    # The agent itself may find a session that Parley cannot.
    may_delegate = agent and not (search or into or export)
    session = _choose(catalog, listing, selector, latest, agent, everywhere, bool(may_delegate))
    if session and export:
        _export(session, export)
    else:
        resumption = _prepare_resumption(catalog, session, agent, selector, into, yolo)
        for note in resumption.notes:
            say(note)
        if as_json:
            print(json.dumps(resumption.model_dump(exclude={"env", "unset"}), indent=2))
        elif only_print:
            print(printable(resumption.line))
        else:
            _start_agent(resumption)


def _choose(
    catalog: SessionCatalog,
    listing: SessionListing,
    selector: str | None,
    latest: bool,
    agent: str | None,
    everywhere: bool,
    may_delegate: bool,
) -> SavedSession | None:
    """Return the session that the user means, or None to leave the choice to the agent."""
    sessions = listing.sessions
    if listing.unsupported_agent and may_delegate:
        return None
    if selector and selector.isdecimal() and len(selector) <= MAX_NUMBER_DIGITS:
        if 1 <= int(selector) <= len(sessions):
            return sessions[int(selector) - 1]
        if len(selector) < SHORTEST_PREFIX:  # or it may be the start of an id
            problem = f"There is no number {selector} in a list of {len(sessions):,}."
            raise UsageError(problem, "See `parley resume --list`.")
    if selector and selector not in LATEST:
        try:
            return catalog.locate(agent, selector)
        except NoSuchSessionError:
            if not may_delegate:
                raise
            say(f"Parley has not found {selector}, and leaves that to the agent.")
            return None
    if not sessions:
        catalog.find(agent, everywhere=everywhere)  # says why, unless a search left none
        raise ParleyError("No session holds those words.", "Try fewer, or add --all.")
    if latest or selector:
        return _newest_session(listing)[0]
    return pick_session(
        sessions, lambda words: catalog.list(agent, words, everywhere=everywhere).sessions
    )


def _newest_session(listing: SessionListing) -> list[SavedSession]:
    return sorted(listing.sessions, key=lambda session: -session.found.updated_ns)[:1]


def _prepare_resumption(
    catalog: SessionCatalog,
    session: SavedSession | None,
    agent: str | None,
    selector: str | None,
    into: str | None,
    yolo: bool,
) -> "Resumption":
    import asyncio

    from parley.engine.sessions import resume

    if session is None:
        return resume.resume_unlisted(catalog, agent or "", selector or "", yolo=yolo)
    if into:
        return asyncio.run(resume.carry(catalog, session, into, yolo=yolo))
    return resume.resume(catalog, session, yolo=yolo)


def _export(session: SavedSession, output_format: str) -> None:
    from parley.engine.sessions.export import SessionExport

    export = SessionExport(session)
    sys.stdout.writelines(export.json() if output_format == "json" else export.markdown())
    if export.secrets:
        say(f"Masked {count(export.secrets, 'secret')}.")


def _start_agent(resumption: "Resumption") -> NoReturn:
    if resumption.missing:
        raise ParleyError(resumption.missing)
    raise Exit(hand_terminal_to(resumption.argv, resumption.env, Path(resumption.cwd)))
