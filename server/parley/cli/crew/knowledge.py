"""The `parley crew wiki` and `parley crew memory` commands."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from parley.cli.crew.common import NameArgument, perform, show, show_rows
from parley.cli.inputs import words_or_stdin
from parley.cli.options import DataFormatOption, TextArgument
from parley.core.errors import UsageError
from parley.core.files import read_text
from parley.core.text import headline
from parley.core.times import when

wiki = Typer(rich_markup_mode=None, help="The crew's shared pages. These need no running crew.")
memory = Typer(rich_markup_mode=None, help="What each persona remembers.")


@wiki.command("list")
def list_pages(output: DataFormatOption = "text") -> None:
    """List the pages."""
    from parley.crew.requests import ListPages

    show_rows(
        perform(ListPages()).pages,
        output,
        lambda page: {"name": page.name, "updated": when(page.updated), "title": page.title},
        "The wiki has no pages.",
    )


@wiki.command()
def read(
    name: NameArgument,
    revision: Annotated[
        str | None, Option("--revision", metavar="REVISION", help="One from its history.")
    ] = None,
    output: DataFormatOption = "text",
) -> None:
    """Print a page."""
    from parley.crew.requests import ReadPage

    page = perform(ReadPage(name=name, revision=revision))
    show(page, output, page.text.removesuffix("\n"))


@wiki.command()
def write(
    name: NameArgument,
    file: Annotated[str, Argument(metavar="FILE", help="- is standard input.")],
    base: Annotated[
        str | None,
        Option(metavar="REVISION", help="The one you read. Changes made since are merged."),
    ] = None,
    replace: Annotated[bool, Option("--replace", help="Whatever it says now.")] = False,
    output: DataFormatOption = "text",
) -> None:
    """Add a page, or change one with --base or --replace."""
    from parley.crew.requests import ReadPage, WritePage

    text = words_or_stdin(file) if file == "-" else read_text(Path(file))
    if not base:
        with suppress(UsageError):
            base = perform(ReadPage(name=name)).revision
        if base and not replace:
            raise UsageError(f"The page {name} exists already.", "Add --base or --replace.")
    page = perform(WritePage(name=name, text=text, base=base))
    show(page, output, f"Saved {page.name}, as revision {page.revision}.")


@wiki.command()
def search(words: TextArgument, output: DataFormatOption = "text") -> None:
    """Find pages, the best match first."""
    from parley.crew.requests import SearchWiki

    show_rows(
        perform(SearchWiki(query=words_or_stdin(*words))).hits,
        output,
        lambda hit: {"name": hit.name, "excerpt": headline(hit.excerpt, 200)},
        "No page matches.",
    )


@wiki.command()
def history(name: NameArgument, output: DataFormatOption = "text") -> None:
    """List a page's revisions, newest first."""
    from parley.crew.requests import PageHistory

    show_rows(
        perform(PageHistory(name=name)).revisions,
        output,
        lambda each: each.model_dump() | {"created": when(each.created)},
        "It has no revisions.",
    )


@wiki.command()
def remove(name: NameArgument) -> None:
    """Remove a page. Its text stays in its history."""
    from parley.crew.requests import RemovePage

    perform(RemovePage(name=name))
    print("Removed.")


@memory.command("list")
def list_memories(
    persona: Annotated[str | None, Option(metavar="NAME", help="Only this one's.")] = None,
    output: DataFormatOption = "text",
) -> None:
    """List what is remembered."""
    from parley.crew.requests import ListMemories

    show_rows(
        perform(ListMemories(persona=persona)).memories,
        output,
        lambda each: {"id": each.id, "persona": each.persona, "text": " ".join(each.text.split())},
        "Nothing is remembered.",
    )


@memory.command()
def forget(identity: Annotated[str, Argument(metavar="ID")]) -> None:
    """Remove one memory."""
    from parley.crew.requests import Forget

    perform(Forget(memory=identity))
    print("Forgotten.")
