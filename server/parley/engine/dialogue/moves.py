"""Parses a debater's turn into a move. Only a plain, unquoted, unhedged agreement counts."""

import re
from dataclasses import dataclass

from parley.engine.execution.thinking import TAG_NAMES
from parley.engine.questions.judge import bullet_points
from parley.engine.results import Turn

# A tag opens a line or a sentence. Anywhere else it is being talked about.
_OPENING = r"(?:^[ \t]*|(?<=[.!:>])[ \t]*)"
_REASONING = re.compile(rf"{_OPENING}<({TAG_NAMES})>.*?(?:</\1>|\Z)", re.DOTALL | re.MULTILINE)
_TAG = re.compile(
    rf"{_OPENING}<(think|propose_plan|critique|respond|agree)\b([^<>]*?)"
    r"(?:/>|>(.*?)(?:</\1>|\Z))",
    re.DOTALL | re.MULTILINE,
)
_QUOTED = re.compile(
    r"^[ \t]*(`{3,}|~{3,}).*?(?:^[ \t]*\1|\Z)|^[ \t]*>[^\n]*|`[^`\n]*`|\"[^\"\n]*\"|“[^“”\n]*”",
    re.DOTALL | re.MULTILINE,
)
_VERSION = re.compile(r"\b(?:version|v)\W{0,2}(\d+)|^\s*(\d+)\s*$", re.IGNORECASE)
_HEDGE = re.compile(
    r"\b(?:not|cannot|never|disagree|false|if|unless|until|once|provided|but|except|however)\b"
    r"|\b(?:assuming|pending|caveats?|condition\w*|subject to|as long as)\b"
    r"|n['\u2019]t\b|^\W*no\W*$",
    re.IGNORECASE,
)
# What takes an agreement back from outside its tag: a condition after it, or a refusal.
_CONDITION = re.compile(
    r"\W*(?:but|if|only|unless|once|provided|except|however|assuming|subject to|as long as)\b",
    re.IGNORECASE,
)
_REFUSAL = re.compile(r"\bI (?:disagree|(?:do not|cannot|(?:don|can)['\u2019]t) (?:yet )?agree)\b")
_SPOKEN = re.compile(r"[*_]*I agree(?: (?:to|with) (?:the plan|this plan|version \d+))?[.!*_]*")


@dataclass(frozen=True)
class Move:
    """What one turn did: it may propose a plan, criticise one, or agree."""

    plan: str | None = None
    critique: str | None = None
    agreement: str | None = None  # the words in which it agreed
    is_plain: bool = False  # it used no tag

    def agrees_to(self, version: int) -> bool:
        if self.agreement is None or self.critique or _HEDGE.search(self.agreement):
            return False
        return all(
            (a or b).lstrip("0") == str(version) for a, b in _VERSION.findall(self.agreement)
        )


def without_reasoning(turn: Turn) -> Turn:
    """A copy of an agent's turn without any blocks of reasoning."""
    if turn.side == "human":
        return turn
    kept = []
    start = 0
    for block in _REASONING.finditer(_unquoted(turn.text)):
        if block[0].endswith(f"</{block[1]}>"):
            kept.append(turn.text[start : block.start()])
            start = block.end()
    return turn.model_copy(update={"text": "".join([*kept, turn.text[start:]]).strip()})


def _unquoted(reply: str) -> str:
    """Blank out quotations and code. Offsets do not change, so they still apply to the reply."""
    return _QUOTED.sub(lambda quoted: "#" * len(quoted[0]), reply)


def read_move(reply: str) -> Move:
    """Find the plan, the critique and the agreement in a reply."""
    visible = _unquoted(reply)
    parts: dict[str, list[str]] = {}
    for tag in _TAG.finditer(visible):
        name = tag[1]
        inside = reply[slice(*tag.span(3))] if tag[3] else ""
        is_closed = tag[0].endswith((f"</{name}>", "/>"))
        is_reported = visible[: tag.start()].rstrip().endswith(":")
        if name != "agree":
            parts.setdefault(name, []).append(inside.strip())
        elif is_closed and not is_reported and not _CONDITION.match(visible, tag.end()):
            parts.setdefault(name, []).append(f"{reply[slice(*tag.span(2))]} {inside}")
    is_refused = _REFUSAL.search(_TAG.sub("", visible))
    critique = "\n\n".join(parts.get("critique", [])).strip()
    last_line = visible.rstrip().rpartition("\n")[2].strip()
    if not (parts or is_refused) and _SPOKEN.fullmatch(last_line):
        return Move(agreement=last_line)
    return Move(
        plan=parts.get("propose_plan", [""])[-1] or None,
        critique=critique if bullet_points(critique) else None,  # "None" is no critique
        agreement=parts["agree"][-1] if "agree" in parts and not is_refused else None,
        is_plain=not parts,
    )
