"""A finding's proof in words, and as Markdown."""

import shlex
from collections.abc import Iterator

from parley.core.text import fenced, printable
from parley.engine.results import Proof


def label(proof: Proof) -> str:
    """A word or two, for the line that says who raised the finding."""
    if proof.disputed:
        return f"disputed by {proof.prover}"
    if proof.lapsed:
        return "proved before its code changed"
    return {"proved": "proved by a test", "not_proved": "not proved"}.get(
        proof.status, "no proof run"
    )


def sentence(proof: Proof) -> str:
    return f"{label(proof)[0].upper()}{label(proof)[1:]}: {proof.reason}"


def blocks(proof: Proof) -> Iterator[tuple[str, str]]:
    """The test and what it printed, each text with its title."""
    yield from proof.files.items()
    if proof.command:
        yield "Command", shlex.join(proof.command)
        yield "Output on the reviewed code", proof.output or "(none)"
    if proof.fix:
        yield "The prover's fix", proof.fix


def markdown(proof: Proof) -> Iterator[str]:
    """The sections that follow `sentence`."""
    from parley.engine.markdown import literal

    for title, text in blocks(proof):
        yield f"**{literal(title)}**"
        yield fenced(printable(text))
