"""A program under an agent's name. It notes what it gets, and answers in that agent's protocol."""

# ruff: noqa: PTH109, PTH119, PTH123

import json
import os
import sys

name, args = os.path.basename(sys.argv[0]), sys.argv[1:]
REPLY = os.environ.get("IMPOSTOR_REPLY", f"The answer of {name}.")


def note(prompt):
    files = [args[args.index("--message-file") + 1]] if "--message-file" in args else []
    for file in files:
        with open(file, encoding="utf-8") as message:
            prompt = message.read()
    if edited := os.environ.get("IMPOSTOR_WRITES"):
        with open(edited, "a", encoding="utf-8") as change:
            change.write(f"The edit of {name}.\n")
    call = {"argv": [name, *args], "prompt": prompt, "cwd": os.getcwd(), "env": dict(os.environ)}
    with open(os.environ["IMPOSTOR_LOG"], "ab", buffering=0) as log:
        log.write(json.dumps(call | {"pid": os.getpid()}).encode() + b"\n")


def say(**message):
    print(json.dumps(message), flush=True)


def acp():
    for message in map(json.loads, sys.stdin):
        if message["method"] == "session/prompt":
            note(message["params"]["prompt"][0]["text"])
            chunk = {"sessionUpdate": "agent_message_chunk", "content": {"text": REPLY}}
            say(method="session/update", params={"update": chunk})
        say(id=message["id"], result={"sessionId": "1", "stopReason": "end_turn"})


def claude_stream():
    for message in map(json.loads, sys.stdin):
        note(message["message"]["content"])
        say(type="assistant", message={"id": "1", "content": [{"type": "text", "text": REPLY}]})
        say(type="result")


def codex_stream():
    if prompt := sys.stdin.read():
        note(prompt)
        say(type="item.completed", item={"type": "agent_message", "text": REPLY})
        say(type="turn.completed")


def kimi_stream():
    if prompt := sys.stdin.read():
        note(prompt)
        say(role="assistant", content=REPLY)
        say(type="session.resume_hint")


def plain():
    note(None if sys.stdin.isatty() else sys.stdin.buffer.read().decode())
    print(REPLY, flush=True)
    if "--hang" in args:
        import time

        time.sleep(600)
    sys.exit(int(os.environ.get("IMPOSTOR_STATUS", "0")))


if args == ["--version"]:
    print(os.environ.get("IMPOSTOR_VERSION", "9.0.0"))
elif "acp" in args or "--acp" in args:
    acp()
elif "--no-session-persistence" in args:
    claude_stream()
elif "--ephemeral" in args:
    codex_stream()
elif "--agent-file" in args:
    kimi_stream()
else:
    plain()
