"""Describes a finding's proof, as plain text and as Markdown."""

import shlex
from collections.abc import Iterator

from parley.core.text import fenced, printable
from parley.engine.results import Proof


def label(proof: Proof) -> str:
    """Return the proof's status in a few words."""
    if proof.disputed:
        return f"disputed by {proof.prover}"
    if proof.lapsed:
        return "proved before its code changed"
    labels = {"proved": "proved by a test", "not_proved": "not proved"}
    return labels.get(proof.status, "no proof run")


def sentence(proof: Proof) -> str:
    """Return the proof's status and its reason."""
    return f"{label(proof)[0].upper()}{label(proof)[1:]}: {proof.reason}"


def blocks(proof: Proof) -> Iterator[tuple[str, str]]:
    """Yield the test's files, command, output and fix, each with a title."""
    yield from proof.files.items()
    if proof.command:
        yield "Command", shlex.join(proof.command)
        yield "Output on the reviewed code", proof.output or "(none)"
    if proof.fix:
        yield "The prover's fix", proof.fix


def markdown(proof: Proof) -> Iterator[str]:
    """Yield `blocks` as Markdown."""
    from parley.core.markdown import escape_markdown

    for title, text in blocks(proof):
        yield f"**{escape_markdown(title)}**"
        yield fenced(printable(text))
