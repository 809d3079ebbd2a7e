"""Stands in for an agent CLI that no package registry has:  imitation.py NAME URL ARGS...

It asks the mock model at URL, and reports what that says in the format that NAME's vendor
documents. So it shows that Parley reads that format, and nothing about the real program.
"""

import json
import os
import sys
import urllib.error
import urllib.request
from pathlib import Path

name, url, *args = sys.argv[1:]
messages = []
usage = [0, 0]


def flag(word, default=None):
    return args[args.index(word) + 1] if word in args else default


def say(**message):
    print(json.dumps(message), flush=True)


def think(prompt, on_text, on_read):
    """One turn. Raises RuntimeError with the API's words."""
    messages.append({"role": "user", "content": prompt})
    usage[:] = 0, 0
    model = flag("--model") or os.getenv("PARLEY_TARGET_MODEL", "m1")
    effort = flag("--effort") or os.getenv("PARLEY_TARGET_EFFORT")
    while True:
        body = json.dumps({"model": model, "reasoning_effort": effort, "messages": messages})
        try:
            lines = urllib.request.urlopen(f"{url}/v1/chat/completions", body.encode()).readlines()
        except urllib.error.HTTPError as error:
            raise RuntimeError(f"{error.code} {json.load(error)['error']['message']}") from None
        *chunks, last = [json.loads(line[5:]) for line in lines if line.startswith(b"data: {")]
        usage[0] += last["usage"]["prompt_tokens"]
        usage[1] += last["usage"]["completion_tokens"]
        deltas = [chunk["choices"][0]["delta"] for chunk in chunks]
        on_text("".join(delta.get("content", "") for delta in deltas))
        calls = [call["function"] for delta in deltas for call in delta.get("tool_calls", [])]
        if not calls:
            return
        path = json.loads(calls[0]["arguments"])["path"]
        on_read(path)
        messages.append({"role": "tool", "content": Path(path).read_text("utf-8")})


def cursor():
    def text(words):
        say(type="assistant", message={"content": [{"type": "text", "text": words}]})

    def read(path):
        for stage in ("started", "completed"):
            say(
                type="tool_call",
                subtype=stage,
                tool_call={"readToolCall": {"args": {"path": path}}},
            )

    say(type="system", subtype="init")
    think(sys.stdin.read(), text, read)
    tokens = {"inputTokens": usage[0], "outputTokens": usage[1]}
    say(type="result", subtype="success", is_error=False, usage=tokens)


def antigravity():
    def step(kind, **fields):
        say(event="step_update", step_update={"step_type": kind, "state": "DONE", **fields})

    def read(path):
        step("tool", tool_name="view_file", tool_info={"parameters": {"AbsolutePath": path}})

    say(event="init")
    for line in sys.stdin:
        try:
            prompt = json.loads(line)["message"]["content"]
            think(prompt, lambda words: step("agent_response", text_delta=words), read)
            tokens = {"input_tokens": usage[0], "output_tokens": usage[1]}
            say(event="result", result={"status": "SUCCESS", "usage": tokens})
        except RuntimeError as error:
            say(event="result", result={"status": "ERROR", "error": str(error)})


def amazon_q():
    think(sys.stdin.read(), lambda words: print(f"\x1b[38;5;10m> \x1b[0m{words}"), print)


def command():
    think(sys.stdin.read(), lambda words: print(words, end=""), print)


sys.stdin.reconfigure(encoding="utf-8", newline="")
sys.stdout.reconfigure(encoding="utf-8")
try:
    globals()[name.replace("-", "_")]()
except RuntimeError as failure:
    sys.exit(f"Error: {failure}")
