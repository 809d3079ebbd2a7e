"""Fuzz what reads targets, config, a judge's reply and a debater's move, and what edits settings.

python fuzz/engine.py [TARGET...]
"""

import json
import os
import sys
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any

import tomlkit
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from parley.core import jsonc, toml
from parley.core.editing import SettingsFile, parse_settings
from parley.core.errors import ParleyError, UsageError
from parley.engine.agents.targets import Target
from parley.engine.dialogue.converse import closes_with
from parley.engine.dialogue.debate import DebateState
from parley.engine.project import Project
from parley.engine.questions.judge import AnonymizedReplies, next_round_question
from parley.engine.results import Attempt, Turn
from parley.engine.settings.config import PROJECT_FILE, Settings
from parley.engine.storage.database import Database

fuzz = settings(
    max_examples=2000, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)


def text_of(*pieces: str, most: int = 20) -> st.SearchStrategy[str]:
    return st.lists(st.sampled_from(pieces) | st.text(max_size=2), max_size=most).map("".join)


TARGETS = text_of(
    *["claude", "co", "crew", ":", "@", "high", "HIGH", "default", "/", "#", "-", ",", "x"],
    " ",
    most=6,
)
NAMES = st.sampled_from(["a", "b", "a.b", "é", "x y", "#", '"', "/*"])
WORDS = text_of("//", "/*", "*/", "#", '"', "'''", "\\", "\n", "[a]", ",]", most=4)
SERVERS = st.dictionaries(NAMES, WORDS | st.lists(WORDS, min_size=1, max_size=2), min_size=1)
KEYS = st.sampled_from([*Settings.model_fields, "command", "extends", "env", "base_url", "claude"])
VALUES: st.SearchStrategy[Any] = st.recursive(
    TARGETS | st.integers() | st.floats() | st.booleans() | st.sampled_from(["5m", "~x", "\0"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=2),
    max_leaves=4,
)
VERDICTS = text_of(
    *("## Answer\n", "**Consensus**\n", "# Blind spots:\r\n", "```", "```json\n", "~~~\n", "- "),
    *("None", "\n", "Panelist A", "Panelists B and Z", '{"answer":', "[", "]", "}", '"\\ud800"'),
    *("[" * 600, "]" * 600, "9" * 5000, "null"),
)
MOVES = text_of(
    *(f"<{end}{tag}>" for tag in ("agree", "critique", "propose_plan") for end in ("", "/")),
    *("<agree ", "/>", "version ", "1", "9" * 5000, "²", "\n", "`", "```\n", '"', "I agree.", "- "),
)


@fuzz
@given(TARGETS)
def targets(text: str) -> None:
    with suppress(UsageError):
        target = Target.parse(text)
        assert not (target.model or "").startswith("-")
        assert Target.parse(str(target)) == target


@fuzz
@given(st.dictionaries(KEYS, VALUES, max_size=2), st.sampled_from(["config.toml", PROJECT_FILE]))
def config(values: dict[str, Any], name: str) -> None:
    with tempfile.TemporaryDirectory() as folder, suppress(ParleyError):
        os.environ["PARLEY_HOME"] = os.environ["HOME"] = folder
        Path(folder, name).write_bytes(tomlkit.dumps(values).encode())
        roster = Project(Path(folder), Database()).roster
        roster.panelists(roster.named(None) or [])


@fuzz
@given(VERDICTS)
def verdicts(reply: str) -> None:
    hearing = AnonymizedReplies(
        [Attempt(target=name, agent=name, text="So.") for name in ("ann", "bob")]
    )
    verdict = hearing.named(hearing.verdict(reply))
    assert bool(verdict.answer) == bool(reply.strip())
    next_round_question("Why?", verdict).encode()


@fuzz
@given(st.lists(MOVES, max_size=3))
def moves(replies: list[str]) -> None:
    standing = DebateState()
    for number, reply in enumerate(replies):
        standing.apply(Turn(side="b" if number % 2 else "a", speaker="ann", text=reply))
        closes_with(reply, "DONE")
    assert standing.plan or not standing.agreed


@fuzz
@given(st.dictionaries(NAMES, SERVERS, max_size=3), NAMES, SERVERS | st.none(), st.data())
def edits(servers: dict[str, Any], name: str, new: dict[str, Any] | None, data: Any) -> None:
    """Whatever the layout, an edit changes its own entry, and keeps every comment."""
    path = data.draw(st.sampled_from(["a.toml", "a.json"]))
    syntax = toml if path == "a.toml" else jsonc
    values = {"servers": servers}
    if syntax is toml:
        text, ends = tomlkit.dumps(values), ["\n", " # it's \"\n", "\n\n# [servers.a]\n"]
    else:
        text = json.dumps(values, indent=1)
        ends = ["\n", "", ' // "}\n', " /* , */ "]
    text = "".join(line + data.draw(st.sampled_from(ends)) for line in text.split("\n"))
    with suppress(UsageError):  # tomlkit can write what TOML 1.0 does not have
        parse_settings(path, text)
        file = SettingsFile(path, text.encode())
        if new:
            file.assign(["servers", name], new)
        elif name in servers:
            file.delete(["servers"], name)
        try:
            edited = file.content().decode()
        except UsageError as refusal:
            raise AssertionError(text) from refusal
        wanted = {key: value for key, value in (servers | {name: new}).items() if value}
        assert parse_settings(path, edited).get("servers", {}) == wanted
        assert sorted(syntax.comments(edited)) == sorted(syntax.comments(text))


if __name__ == "__main__":
    for fuzzed in (targets, config, verdicts, moves, edits):
        if fuzzed.__name__ in sys.argv[1:] or not sys.argv[1:]:
            fuzzed()
            print(f"{fuzzed.__name__}: no fault found")
