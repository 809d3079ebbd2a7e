"""Sessions as the agents write them, and stand-ins for the agents that resume them."""

import itertools
import json
import os
import re
import sqlite3
import uuid
from contextlib import closing
from pathlib import Path

from parley.engine.sessions.catalog import SessionCatalog
from tests.support.platforms import install_script

KEY = "sk-" + "ant-a1B2c3D4e5F6g7H8"
_clock = itertools.count(1_780_000_000, 10)


def write(path, *records):
    """Records, or raw bytes, one a line. Each file is newer than the one before."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("ab") as file:
        for record in records:
            raw = record if isinstance(record, bytes) else json.dumps(record, ensure_ascii=False)
            file.write(raw if isinstance(raw, bytes) else f"{raw}\n".encode())
    os.utime(path, (now := next(_clock), now))
    return path


def _spoken(texts):
    return zip(itertools.cycle(("user", "assistant")), texts)


def _slug(folder):
    return re.sub("[^A-Za-z0-9]", "-", str(folder))


def said(role, content, **more):
    return {"type": role, "message": {"role": role, "content": content}, **more}


def tool(command, output, name="Bash", argument="command"):
    """Claude Code's two records for a tool call."""
    use = {"type": "tool_use", "name": name, "input": {argument: command}}
    return said("assistant", [use]), said("user", [{"type": "tool_result", "content": output}])


def claude(folder, *turns, config=".claude"):
    """Texts are the user's and the assistant's in turn. Records get ids 0, 1... and parents."""
    roles, records = itertools.cycle(("user", "assistant")), []
    for number, turn in enumerate(turns):
        chain = {"uuid": str(number), "parentUuid": str(number - 1) if number else None}
        record = said(next(roles), turn) if isinstance(turn, str) else turn
        about = {"cwd": str(folder), "gitBranch": "main"}
        records.append(record if isinstance(record, bytes) else chain | about | record)
    name = f"{uuid.uuid4()}.jsonl"
    return write(Path.home() / config / "projects" / _slug(folder) / name, *records)


def item(role, text):
    payload = {"type": "message", "role": role, "content": [{"type": "input_text", "text": text}]}
    return {"type": "response_item", "payload": payload}


def codex(folder, *turns, config=".codex", **meta):
    session, roles = str(uuid.uuid4()), itertools.cycle(("user", "assistant"))
    meta = {"id": session, "cwd": str(folder), "source": "cli", "git": {"branch": "main"}} | meta
    return write(
        Path.home() / config / f"sessions/2026/01/02/rollout-2026-01-02T03-04-05-{session}.jsonl",
        {"type": "session_meta", "payload": meta},
        item("developer", "Be careful."),
        item("user", f"# AGENTS.md instructions for {folder}\n\n<INSTRUCTIONS>x</INSTRUCTIONS>"),
        item("user", f"<environment_context><cwd>{folder}</cwd></environment_context>"),
        *(item(next(roles), turn) if isinstance(turn, str) else turn for turn in turns),
    )


def gemini(folder, *turns, config=".gemini"):
    """Texts get the ids 0, 1..."""
    project, session = Path.home() / config / "tmp" / _slug(folder), str(uuid.uuid4())
    project.mkdir(parents=True, exist_ok=True)
    (project / ".project_root").write_text(str(folder), "utf-8")
    kinds = itertools.cycle(("user", "gemini"))
    return write(
        project / "chats" / f"session-2026-01-02T03-04-{session[:8]}.jsonl",
        {"sessionId": session, "projectHash": "0", "kind": "main"},
        {"id": "c", "type": "user", "content": [{"text": "<session_context>x</session_context>"}]},
        *(
            {"id": str(n), "type": next(kinds), "content": turn} if isinstance(turn, str) else turn
            for n, turn in enumerate(turns)
        ),
    )


def qwen(folder, *texts, config=".qwen"):
    records = (
        {"type": role, "cwd": str(folder), "message": {"parts": [{"text": text}]}}
        for role, text in _spoken(texts)
    )
    chats = Path.home() / config / "projects" / _slug(folder) / "chats"
    return write(chats / f"{uuid.uuid4()}.jsonl", *records)


def copilot(folder, *texts, config=".copilot"):
    return write(
        Path.home() / config / "session-state" / str(uuid.uuid4()) / "events.jsonl",
        {"type": "session.start", "data": {"context": {"cwd": str(folder)}}},
        *({"type": f"{role}.message", "data": {"content": text}} for role, text in _spoken(texts)),
    )


def opencode(folder, *texts, config=".local/share", parent=None):
    file, session = Path.home() / config / "opencode/opencode.db", f"ses_{uuid.uuid4().hex}"
    file.parent.mkdir(parents=True, exist_ok=True)
    with closing(sqlite3.connect(file)) as database, database:
        database.executescript("""
            create table if not exists session (
                id, parent_id, directory, time_updated, time_archived, title, revert
            );
            create table if not exists message (id, session_id, time_created, data);
            create table if not exists part (id, message_id, session_id, data)
        """)
        about = (session, parent, str(folder), next(_clock) * 1000)
        database.execute("insert into session values (?, ?, ?, ?, null, null, null)", about)
        for number, (role, text) in enumerate(_spoken(texts)):
            message, part = f"{session}{number}", json.dumps({"type": "text", "text": text})
            row = (message, session, number, json.dumps({"role": role}))
            database.execute("insert into message values (?, ?, ?, ?)", row)
            database.execute("insert into part values (0, ?, ?, ?)", (message, session, part))
    return file


def aider(folder, *texts):
    lines = [f"\n# aider chat started at 2026-01-02 03:04:{next(_clock) // 10 % 60:02}\n\n"]
    lines.append("> Aider v0.86.2  \n")
    for role, text in _spoken(texts):
        marked = "".join(f"#### {line}  \n" for line in text.split("\n"))
        lines.append(f"\n{marked}" if role == "user" else f"\n{text}\n\n> Tokens: 11 sent.  \n")
    return write(folder / ".aider.chat.history.md", "".join(lines).encode())


WRITERS = {f.__name__: f for f in (claude, codex, gemini, opencode, qwen, copilot, aider)}


def titles(folder, agent=None, query=None, **options):
    return [s.info.title for s in SessionCatalog(folder).list(agent, query, **options).sessions]


def latest(folder, agent=None):
    return SessionCatalog(folder).find(agent)


def stand_in(program):
    """Install a program that prints how it was started, and notes that in PROGRAM.json."""
    file = Path(os.environ["PARLEY_AGENT_PATH"], program)
    install_script(
        file,
        "import json, os, sys\n"
        "call = json.dumps({'args': sys.argv[1:], 'cwd': os.getcwd(), 'env': dict(os.environ)})\n"
        "open(sys.argv[0] + '.tmp', 'w').write(call)\n"
        "os.replace(sys.argv[0] + '.tmp', sys.argv[0] + '.json')\n"
        "print(call)\n",
    )
    return file.with_name(f"{program}.json")
