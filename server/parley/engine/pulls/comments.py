"""Writes the Markdown of a posted review. A model's words can never act as markup or a command."""

import re
import shlex
from collections.abc import Callable, Iterator, Sequence

from parley.core.markdown import escape_markdown
from parley.core.secrets import MARK
from parley.core.text import count, fenced, printable, split_lines, with_lf
from parley.engine.reporting import phrases
from parley.engine.results import Finding, ReviewResult
from parley.engine.review.findings.positions import apply_suggestion, span_of
from parley.engine.review.scope.notebooks import is_notebook

MAX_MESSAGE_CHARACTERS = 2_000
MAX_BLOCK_CHARACTERS = 4_000
MAX_OPINIONS = 4
MAX_NAMED = 10

_ZERO_WIDTH_SPACE = "\u200b"  # no host or bot reads a mention, a reference or a link across it
_TRIGGER = re.compile(
    r"@(?=\S)|[#!](?=\d)|\bGH(?=-\d)|:(?=//)|\bwww(?=\.)|!(?=\[)|<(?=[a-z!])|/(?=issues/|-/)",
    re.IGNORECASE,
)
_COMMAND = re.compile(r"^([ \t]*)(?=/[a-z_-]+(?:\s|$))", re.MULTILINE | re.IGNORECASE)
_CODE_SPAN = re.compile(r"(?<![`\\])(`[^`]+`)(?!`)")


class CommentWriter:
    """Writes a review's comments. Every text first passes through `masked`, which hides secrets."""

    def __init__(self, masked: Callable[[str], str]) -> None:
        self._masked = masked

    def thread(self, finding: Finding, suggestion: str | None) -> str:
        """Return the inline comment for one finding."""
        others = {o.message: o for o in finding.opinions if o.message != finding.message}
        opinions = [
            f"- {self._prose(phrases.author(opinion))}: {self._prose(opinion.message)}"
            for opinion in list(others.values())[:MAX_OPINIONS]
        ]
        parts = [
            f"**{finding.severity.capitalize()}:** {self._prose(finding.message)}",
            suggestion,
            *self._proof(finding),
            f"_{self._prose(phrases.support(finding))}_",
            "\n".join(opinions),
        ]
        return "\n\n".join(filter(None, parts))

    def suggestion(self, finding: Finding, text: str, language: str | None) -> str | None:
        """Return a block that suggests new lines for `text`, or None if that is not safe."""
        span = span_of(finding)
        lines = split_lines(text)
        if not (span and language) or is_notebook(finding.path or ""):
            return None
        if (whole := apply_suggestion(finding, lines)) is None:
            return None
        above = "".join(lines[: span.line])
        below = "".join(lines[span.end_line + 1 :])
        new = with_lf(whole[len(above) : len(whole) - len(below)])
        is_changed = self._masked(new) != new or printable(new) != new
        has_mark = MARK in new and MARK not in text  # its author was shown masked code
        if is_changed or has_mark or len(new) > MAX_BLOCK_CHARACTERS or _COMMAND.search(new):
            return None
        return fenced(new, language) if new.strip() else f"```{language}\n```"

    def summary(
        self, result: ReviewResult, inline: int, folded: Sequence[Finding], room: int
    ) -> str:
        """Return the summary comment, with as many `folded` findings as fit in `room`."""
        pull = result.pull_request
        assert pull
        earlier = sum(not each.refuted for each in result.findings) - inline - len(folded)
        facts = [
            f"{count(inline, 'new finding')} in comments" if inline else "",
            f"{count(len(folded), 'new finding')} below" if folded else "",
            f"{count(earlier, 'finding')} still open from earlier" if earlier > 0 else "",
            f"{len(result.fixed):,} fixed" if result.fixed else "",
            f"{count(result.hidden, 'finding')} with too few votes" if result.hidden else "",
        ]
        outcome = "; ".join(filter(None, facts)) or "No findings"
        readers = self._prose(", ".join(sorted({r for file in result.reviewed for r in file.by})))
        read = f"{count(len(result.reviewed), 'file')} reviewed by {readers}"
        parts = [
            *self._incomplete_notice(result),
            f"**Parley's review of {pull.head[:12]}.** "
            + (f"{outcome}. {read}." if result.reviewed else "Nothing was reviewed."),
        ]
        skipped = [f"{f.path} ({f.reason})" for f in result.skipped if not f.failed]
        ending = [f"Left out: {self._name_list(skipped)}."] if skipped else []
        room -= sum(map(len, parts + ending)) + 100
        items: list[str] = []
        for finding in folded:
            item = self._summary_item(finding)
            room -= len(item) + 1
            if room < 0:
                items.append(f"- And {count(len(folded) - len(items), 'more finding')}.")
                break
            items.append(item)
        return "\n\n".join(filter(None, [*parts, "\n".join(items), *ending]))

    def _incomplete_notice(self, result: ReviewResult) -> Iterator[str]:
        """Say why a review is incomplete. An error may hold paths, so only its kind is given."""
        if result.pull_request and result.pull_request.is_covered:
            return
        failures = {
            f"{attempt.target} ({(attempt.failure or 'failed').replace('_', ' ')})": None
            for attempt in result.shortfalls
        }
        missed = [file.path for file in result.skipped if file.failed]
        reasons = [
            f"These did not finish: {self._name_list(list(failures))}." if failures else "",
            f"Not reviewed: {self._name_list(missed)}." if missed else "",
            "No agent was ready, so only static analysers ran." if result.fell_back else "",
        ]
        why = " ".join(filter(None, reasons)) or "It covers only a part of the pull request."
        yield f"**This review is incomplete.** {why}"

    def _summary_item(self, finding: Finding) -> str:
        words = [
            f"- **{finding.severity.capitalize()}** at {self._code(phrases.location(finding))}:",
            self._prose(finding.message),
            f"_{self._prose(phrases.support(finding))}_",
        ]
        if finding.proof and finding.is_proved:
            words += ["Proved by", self._code(shlex.join(finding.proof.command))]
        return " ".join(words)

    def _proof(self, finding: Finding) -> Iterator[str]:
        if not (finding.proof and finding.is_proved):
            return
        yield f"Proved by a test, run with {self._code(shlex.join(finding.proof.command))}:"
        yield self._block(finding.proof.output, keep_end=True)
        for path, text in list(finding.proof.files.items())[:2]:
            yield f"The test {self._code(path)}:"
            yield self._block(text)

    def _name_list(self, names: Sequence[str]) -> str:
        more = f" and {len(names) - MAX_NAMED:,} more" if len(names) > MAX_NAMED else ""
        return ", ".join(self._prose(name[:200]) for name in names[:MAX_NAMED]) + more

    def _prose(self, text: str) -> str:
        """Escape prose, keeping its code spans. It becomes one line, so it holds no command."""
        text = " ".join(printable(self._masked(text)).split())
        text = text if len(text) <= MAX_MESSAGE_CHARACTERS else f"{text[:MAX_MESSAGE_CHARACTERS]}…"
        pieces = _CODE_SPAN.split(_without_triggers(text))
        return "".join(piece if at % 2 else _escaped(piece) for at, piece in enumerate(pieces))

    def _code(self, text: str) -> str:
        text = " ".join(printable(self._masked(text)).replace("`", "'").split())
        return f"`{_without_triggers(text[:MAX_MESSAGE_CHARACTERS])}`"

    def _block(self, text: str, *, keep_end: bool = False) -> str:
        text = printable(self._masked(text))
        if len(text) > MAX_BLOCK_CHARACTERS:
            limit = MAX_BLOCK_CHARACTERS
            text = f"…{text[-limit:]}" if keep_end else f"{text[:limit]}…"
        return fenced(_COMMAND.sub(rf"\1{_ZERO_WIDTH_SPACE}", _without_triggers(text)), "text")


def _without_triggers(text: str) -> str:
    """Break up mentions, references and links. Bots match raw text, so code needs this too."""
    return _TRIGGER.sub(rf"\g<0>{_ZERO_WIDTH_SPACE}", text)


def _escaped(prose: str) -> str:
    """Escape Markdown as `escape_markdown` does, but keep the spaces next to a span of code."""
    return " ".join(map(escape_markdown, prose.split(" ")))
