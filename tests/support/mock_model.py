"""A stand-in on loopback for the model APIs of Anthropic, OpenAI and Google.

with MockModel() as model:
    model.script = Script("Hello.")
    model.script = lambda request: Script(f"I am {request.vendor}.")
    ...  # point a CLI at model.url, then look at model.requests
"""

import contextlib
import json
import re
import threading
import uuid
from collections.abc import Sequence
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

INPUT_TOKENS = 11
OUTPUT_TOKENS = 7

VENDORS = {
    "/messages": "anthropic",
    "/responses": "openai",
    ":streamGenerateContent": "google",
    "/chat/completions": "chat",  # OpenAI's older API, which everyone else imitates
}
ERRORS = {
    307: ("redirect", "MOVED", "Look elsewhere."),
    400: ("invalid_request_error", "INVALID_ARGUMENT", "Bad request."),
    401: ("authentication_error", "UNAUTHENTICATED", "Invalid API key."),
    404: ("not_found_error", "NOT_FOUND", "The model is not found."),
    429: ("rate_limit_error", "RESOURCE_EXHAUSTED", "Rate limit reached."),
    500: ("api_error", "INTERNAL", "Something broke."),
}
TOOL_RESULT = re.compile(
    r'"type": "(tool_result|(function|custom_tool)_call_output)"|"functionResponse":'
    r'|"role": "tool"'
)


@dataclass(frozen=True)
class Script:
    """What the model does. It makes `calls` in order, offered or not, and then says `text`."""

    text: str = "Hello from the mock."
    calls: Sequence[tuple] = ()  # (tool, arguments); a string of arguments is a free-form call
    aside: str = ""  # said before each call
    status: int = 200
    error: dict = field(default_factory=dict)  # more fields for the error of a failing status
    headers: dict = field(default_factory=dict)
    raw: str = ""  # sent in place of the stream
    broken: bool = False  # the stream ends after its text, before the reply does
    stop: str = ""  # the API's reason for stopping, in place of the usual one


@dataclass(frozen=True)
class Request:
    vendor: str  # one of VENDORS
    path: str
    body: dict
    headers: dict

    @property
    def model(self):
        return self.body.get("model") or re.search(r"models/(.*):", self.path)[1]

    @property
    def text(self):
        """Every string in the request: instructions, prompt, tool results and all."""
        return "\n".join(_strings(self.body))

    @property
    def tools(self):
        """The names of the tools that it offers."""
        groups = [tool.get("functionDeclarations", [tool]) for tool in self.body.get("tools", [])]
        tools = [tool for group in groups for tool in group]
        return {tool.get("function", tool).get("name") or tool["type"] for tool in tools}


def _strings(value):
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _strings(item)


def _words(text):
    return re.findall(r"\s*\S+|\s+", text)


def anthropic(request, text, call):
    blocks = []
    if text:
        deltas = [{"type": "text_delta", "text": word} for word in _words(text)]
        blocks.append(({"type": "text", "text": ""}, deltas))
    if call:
        use = {"type": "tool_use", "id": f"toolu_{uuid.uuid4().hex}", "name": call[0], "input": {}}
        blocks.append((use, [{"type": "input_json_delta", "partial_json": json.dumps(call[1])}]))
    usage = {"input_tokens": INPUT_TOKENS, "output_tokens": OUTPUT_TOKENS}
    message = {"id": f"msg_{uuid.uuid4().hex}", "type": "message", "role": "assistant"}
    message |= {"model": request.model, "content": [], "usage": usage}
    yield {"type": "message_start", "message": message}
    for index, (block, deltas) in enumerate(blocks):
        yield {"type": "content_block_start", "index": index, "content_block": block}
        for delta in deltas:
            yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    stop = {"stop_reason": "tool_use" if call else "end_turn"}
    yield {"type": "message_delta", "delta": stop, "usage": usage}
    yield {"type": "message_stop"}


def _unstreamed(request, text):
    """How Claude Code asks again after an error in the middle of a stream."""
    message = next(anthropic(request, text, None))["message"]
    return message | {"content": [{"type": "text", "text": text}], "stop_reason": "end_turn"}


def openai(request, text, call):
    items = []
    if text:
        content = [{"type": "output_text", "text": text}]
        items.append({"type": "message", "role": "assistant", "content": content})
    if call:
        name, arguments = call
        namespace, _, name = name.rpartition("/")  # Codex keeps an MCP server's tools in one
        free_form = {"type": "custom_tool_call", "input": arguments}
        function = {"type": "function_call", "arguments": json.dumps(arguments)}
        kind = free_form if isinstance(arguments, str) else function
        kind |= {"namespace": namespace} if namespace else {}
        items.append({"call_id": f"call_{uuid.uuid4().hex}", "name": name, **kind})
    response = {"id": f"resp_{uuid.uuid4().hex}"}
    yield {"type": "response.created", "response": response}
    for item in items:
        yield {"type": "response.output_item.done", "item": {"id": uuid.uuid4().hex, **item}}
    usage = {"input_tokens": INPUT_TOKENS, "output_tokens": OUTPUT_TOKENS}
    usage["total_tokens"] = INPUT_TOKENS + OUTPUT_TOKENS
    yield {"type": "response.completed", "response": response | {"usage": usage}}


def google(request, text, call):
    parts = [{"text": word} for word in _words(text)]
    if call:
        parts.append({"functionCall": {"name": call[0], "args": call[1]}})
    *first, last = [
        {"content": {"role": "model", "parts": [part]}} for part in parts or [{"text": ""}]
    ]
    for candidate in first:
        yield {"candidates": [candidate]}
    usage = {"promptTokenCount": INPUT_TOKENS, "candidatesTokenCount": OUTPUT_TOKENS}
    yield {"candidates": [last | {"finishReason": "STOP"}], "usageMetadata": usage}


def chat(request, text, call):
    deltas = [{"role": "assistant"}, *({"content": word} for word in _words(text))]
    if call:
        function = {"name": call[0], "arguments": json.dumps(call[1])}
        use = {"index": 0, "id": f"call_{uuid.uuid4().hex}", "type": "function"}
        deltas.append({"tool_calls": [use | {"function": function}]})
    chunk = {"id": uuid.uuid4().hex, "object": "chat.completion.chunk", "model": request.model}
    for delta in deltas:
        yield chunk | {"choices": [{"index": 0, "delta": delta, "finish_reason": None}]}
    last = {"index": 0, "delta": {}, "finish_reason": "tool_calls" if call else "stop"}
    yield chunk | {"choices": [last]}
    usage = {"prompt_tokens": INPUT_TOKENS, "completion_tokens": OUTPUT_TOKENS}
    yield chunk | {"choices": [], "usage": usage | {"total_tokens": INPUT_TOKENS + OUTPUT_TOKENS}}


DIALECTS = {"anthropic": anthropic, "openai": openai, "google": google, "chat": chat}
CLOSING_EVENTS = {"anthropic": 3, "openai": 1, "google": 1, "chat": 2}
USUAL_STOP = re.compile(r'(?<=eason": ")(end_turn|STOP|stop)(?=")')


def _events(request, script, text, call):
    events = list(DIALECTS[request.vendor](request, text, call))
    if script.stop:
        events = json.loads(USUAL_STOP.sub(script.stop, json.dumps(events)))
    return events[: -CLOSING_EVENTS[request.vendor]] if script.broken else events


class Handler(BaseHTTPRequestHandler):
    disable_nagle_algorithm = True

    def log_message(self, *_):
        """Keep stderr for the test."""

    def do_POST(self):
        with contextlib.suppress(ConnectionError, json.JSONDecodeError):  # the CLI was ended
            body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))))
            path = self.path.partition("?")[0]
            vendor = next((name for end, name in VENDORS.items() if path.endswith(end)), None)
            if vendor:
                self.answer(Request(vendor, path, body, dict(self.headers)))
            else:
                self.fail(Script(status=404))

    def answer(self, request):
        self.server.requests.append(request)
        script = self.server.script
        script = script(request) if callable(script) else script
        if script.status != 200:
            return self.fail(script)
        pending = script.calls[len(TOOL_RESULT.findall(json.dumps(request.body))) :]
        text, call = (script.aside, pending[0]) if pending else (script.text, None)
        if request.vendor == "anthropic" and not request.body.get("stream"):
            return self.reply(script, "application/json", json.dumps(_unstreamed(request, text)))
        frames = []
        for event in _events(request, script, text, call):
            name = f"event: {event['type']}\n" if "type" in event else ""
            frames.append(f"{name}data: {json.dumps(event)}\n\n")
        if request.vendor == "chat" and not script.broken:
            frames.append("data: [DONE]\n\n")
        return self.reply(script, "text/event-stream", script.raw or "".join(frames))

    def fail(self, script):
        """One error body that every dialect can read."""
        kind, name, message = ERRORS[script.status]
        error = {"type": kind, "code": script.status, "status": name, "message": message}
        body = {"type": "error", "error": error | script.error}
        self.reply(script, "application/json", json.dumps(body))

    def reply(self, script, content_type, body):
        self.send_response(script.status)
        for name, value in {"Content-Type": content_type, **script.headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body.encode())


class MockModel(ThreadingHTTPServer):
    """`script` is a `Script`, or a function from a `Request` to one, which may block."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.script = Script()
        self.requests = []

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()
