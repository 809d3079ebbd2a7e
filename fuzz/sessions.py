"""Fuzz the readers of the agents' sessions, for about a minute: python fuzz/sessions.py"""

import json
import os
import sqlite3
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

sys.path.insert(0, str(Path(__file__).parents[1]))

from parley.engine.sessions.brief import hand_off_brief
from parley.engine.sessions.catalog import SessionCatalog, as_data
from parley.engine.sessions.export import SessionExport
from parley.engine.sessions.fit_to_budget import fit
from tests.support.mutation import mutated, spliced
from tests.support.sessions import WRITERS, item, said, tool

CALL = {"name": "edit", "args": {"file_path": "a", "todos": [{"content": "b"}]}}
RESULT = {"functionResponse": {"response": {"output": "a"}}}
# Beside plain prompts and replies, the records that each store makes something of.
RECORDS = {
    "claude": [
        *tool("ls", "a"),
        said("user", "a", uuid="9", parentUuid="0", isCompactSummary=True),
        {"customTitle": "a", "attachment": {"commandMode": "prompt", "prompt": "a"}},
    ],
    "codex": [
        item("user", "<image>a"),
        {"type": "turn_context", "payload": {"cwd": "/"}},
        {"type": "event_msg", "payload": {"type": "thread_rolled_back", "num_turns": 1}},
        {"type": "response_item", "payload": {"name": "a", "arguments": json.dumps(CALL["args"])}},
    ],
    "gemini": [
        {"id": "1", "type": "gemini", "toolCalls": [CALL | {"result": [RESULT]}]},
        {"$rewindTo": "1", "$patch": {"removeIds": ["0"]}},
        {"$set": {"messages": [{"type": "user", "content": "a"}]}},
    ],
    "qwen": [
        {"type": "assistant", "message": {"parts": [{"functionCall": CALL}, RESULT]}},
        {"subtype": "custom_title", "systemPayload": {"customTitle": "a", "titleSource": "manual"}},
    ],
    "copilot": [
        {"type": "tool.execution_start", "data": {"toolName": "a", "arguments": CALL["args"]}},
        {"type": "tool.execution_complete", "data": {"result": {"content": "a"}}},
    ],
}
PIECES = ("\n", "\r", "\0", "\udcff", '"', "\\", "\\ud800", "\\u0000", "{", "#### ", "> ", "<a_b>")
PIECES += ("# aider chat started at 0000-99-00 00:00:00\n", "> Applied edit to a  \n")
COLUMNS = ("session.id", "session.directory", "session.time_updated", "message.id", "part.data")
CELLS = st.none() | st.integers(-(2**63), 2**63 - 1) | st.binary() | st.floats() | st.text()


def damage(data, agent, file):
    if agent == "opencode":
        table, column = data.draw(st.sampled_from(COLUMNS)).split(".")
        part = {"type": "tool", "tool": "edit", "state": {"input": CALL["args"], "output": "a"}}
        value = data.draw(CELLS | mutated(part).map(json.dumps))
        with closing(sqlite3.connect(file)) as database, database:
            database.execute(f"update {table} set {column} = ? where rowid = 1", (value,))
        return
    text = file.read_text("utf-8")
    if agent in RECORDS:
        records = data.draw(mutated([*map(json.loads, text.splitlines()), *RECORDS[agent]]))
        text = "".join(f"{json.dumps(record)}\n" for record in records)
    file.write_bytes(data.draw(spliced(text, PIECES)).encode(errors="surrogateescape"))


@settings(max_examples=10_000, deadline=None, database=None, suppress_health_check=[*HealthCheck])
@given(st.sampled_from(list(WRITERS)), st.data())
def fuzz(agent, data):
    with tempfile.TemporaryDirectory() as home:
        os.environ.clear()
        os.environ.update(HOME=home, USERPROFILE=home, PARLEY_HOME=home, PARLEY_AGENT_PATH="")
        folder = Path(home).resolve()
        damage(data, agent, WRITERS[agent](folder, "a task", "We decided.", "next", "Done."))
        SessionCatalog(folder).list(agent, "task")
        listing = SessionCatalog(folder).list(agent, everywhere=True)
        assert not [problem for problem in listing.skipped if problem.startswith("the index")]
        json.dumps(as_data(listing.sessions))
        for session in listing.sessions:
            assert list(session.forward()) == list(session.backward())[::-1]
            json.loads("".join(SessionExport(session).json()))
            "".join(SessionExport(session).markdown()).encode()
            assert len(fit(session, 300).text) <= 300
            hand_off_brief(session).encode()


if __name__ == "__main__":
    fuzz()
