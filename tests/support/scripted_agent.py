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


def meanings(message, script):
    return next((alike for alike in script["same"] if message in alike), [message])


def group(prompt, script):
    note("groupings", {"prompt": prompt, "effort": os.environ.get("PARLEY_TARGET_EFFORT")})
    if script.get("groups", "") is None:
        sys.exit("Something broke.")
    groups = {}
    for finding in (json.loads(line) for line in prompt.splitlines() if line.startswith("{")):
        alike = meanings(finding["says"], script)
        meaning = alike[0] if len(alike) > 1 else (alike[0], finding.get("place"))
        groups.setdefault(meaning, []).append(finding["number"])
    right = json.dumps({"groups": [numbers for numbers in groups.values() if len(numbers) > 1]})
    say(script.get("groups", right).encode())


def without_repeats(reply, prompt, script):
    """The reply without the findings that the prompt lists as open or dismissed."""
    listed = [line for line in prompt.splitlines() if " (open): " in line or "(dismissed " in line]
    told = [m for line in listed for m in meanings(line.rpartition("): ")[2], script)]
    if script.get("stubborn") or not (told and isinstance(reply, str)):
        return reply
    lines = reply.splitlines(keepends=True)
    kept = [line for line in lines if not any(json.dumps(message) in line for message in told)]
    return "".join(kept) or '{"finished": true, "count": 0}'


def main():
    note("pids", os.getpid())
    note("starts", os.getpid())
    prompt = sys.stdin.buffer.read().decode()
    if not prompt:
        return
    with open(os.path.join(folder, "script.json"), "rb") as file:
        script = json.load(file)
    if "Say which of them are the same problem" in prompt:
        group(prompt, script)
        return
    note("prompts", prompt)
    reply = script["judge" if "You are the judge" in prompt else "reply"]
    if script["turns"]:
        with open(os.path.join(folder, "prompts"), "rb") as file:
            reply = script["turns"][min(len(file.readlines()), len(script["turns"])) - 1]
        script["gate"] = isinstance(reply, list)
    if "Your review could not be read" in prompt:
        reply = script.get("restated", reply)
    reply = without_repeats(reply, prompt, script)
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
