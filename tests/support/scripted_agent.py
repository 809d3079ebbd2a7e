"""An agent that does what `FOLDER/script.json` says: `python -I -S scripted_agent.py FOLDER`."""

# Importing pathlib would slow every start.
# ruff: noqa: PTH110, PTH118, PTH123

import json
import os
import sys
import time

folder = sys.argv[1]


def note(name, line):
    with open(os.path.join(folder, name), "ab", buffering=0) as file:
        file.write(json.dumps(line).encode() + b"\n")


def say(data):
    sys.stdout.buffer.write(data)
    sys.stdout.buffer.flush()


def wait_for(name):
    while not os.path.exists(os.path.join(folder, name)):
        time.sleep(0.01)


def hang(reply):
    import subprocess

    sleeper = [sys.executable, "-I", "-S", "-c", "import time; time.sleep(600)", folder]
    grandchild = subprocess.Popen(sleeper)
    note("pids", grandchild.pid)
    grandchild.wait()


def flood(reply):
    for _ in range(50):
        say(b"x" * 2**20)


def split(reply):
    for byte in reply.encode():
        say(bytes([byte]))
        if byte > 0x7F:
            time.sleep(0.01)  # so that the reader gets the pieces apart


FAULTS = {
    "hang": hang,
    "flood": flood,
    "split": split,
    "silent": lambda reply: None,
    "crash": lambda reply: sys.exit("Something broke."),
    "401": lambda reply: sys.exit("Error: 401 Unauthorized"),
    "429": lambda reply: sys.exit("Error: 429 Too Many Requests"),
}


def main():
    note("pids", os.getpid())
    note("starts", os.getpid())
    prompt = sys.stdin.buffer.read().decode()
    if not prompt:
        return
    note("prompts", prompt)
    with open(os.path.join(folder, "script.json"), "rb") as file:
        script = json.load(file)
    reply = script["judge" if "You are the judge" in prompt else "reply"]
    if script["turns"]:
        with open(os.path.join(folder, "prompts"), "rb") as file:
            reply = script["turns"][min(len(file.readlines()), len(script["turns"])) - 1]
        script["gate"] = isinstance(reply, list)
    fault = "crash" if reply is None else script["fault"]
    first, *rest = reply if isinstance(reply, list) else ["", reply or ""]
    say(first.encode())
    if script["gate"]:
        wait_for("released")
    if fault:
        FAULTS[fault]("".join(rest))
    else:
        for piece in rest:
            say(piece.encode())


main()
