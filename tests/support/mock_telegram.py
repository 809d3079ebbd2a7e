"""The few methods of Telegram's Bot API that a bot needs, with their documented limits."""

import itertools
import json
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl

from tests.support.command import wait_until

TOKEN = "4242:not-a-real-bot-token"
BOT = {"id": 4242, "is_bot": True, "first_name": "Crew", "username": "crew_bot"}


class RefusalError(Exception):
    def __init__(self, status, description, **more):
        self.status = status
        self.body = {"ok": False, "error_code": status, "description": description} | more


def _user(number):
    return {"id": number, "is_bot": False, "first_name": "Someone"}


class MockTelegram(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.pending, self.sent, self.calls = [], [], []
        self.failures = {}  # for each method, what its next calls meet
        self._numbers, self._news, self._is_closed = (
            itertools.count(1),
            threading.Condition(),
            False,
        )

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        with self._news:
            self._is_closed = True
            self._news.notify_all()
        self.shutdown()
        self.server_close()

    def write(self, user, text=None, chat=None, **fields):
        return self.push(message=self._message(_user(user), chat or user, text=text, **fields))

    def press(self, user, message, label):
        (row,) = message["reply_markup"]["inline_keyboard"]
        (data,) = [button["callback_data"] for button in row if button["text"] == label]
        press = {"id": f"{user}-{label}", "from": _user(user), "chat_instance": "1", "data": data}
        return self.push(callback_query=press | {"message": message})

    def push(self, **update):
        with self._news:
            self.pending.append({"update_id": next(self._numbers)} | update)
            self._news.notify_all()
        return update

    def says(self, words):
        """The bot's message with those words in it, once there is one."""
        return wait_until(lambda: [each for each in self.sent if words in each["text"]])[0]

    def answer(self, path, fields):
        token, _, method = path.removeprefix("/bot").partition("/")
        self.calls.append((method, fields))
        if token != TOKEN:
            raise RefusalError(401, "Unauthorized")
        if self.failures.get(method):
            raise self.failures[method].pop(0)
        match method:
            case "getMe":
                return BOT
            case "getUpdates":
                return self._updates(int(fields.get("offset", 0)), float(fields["timeout"]))
            case "sendMessage":
                return self._send(fields)
            case "answerCallbackQuery":
                return True
        raise RefusalError(404, "Not Found")

    def _updates(self, offset, seconds):
        with self._news:
            self.pending = [each for each in self.pending if each["update_id"] >= offset]
            self._news.wait_for(lambda: self.pending or self._is_closed, seconds)
            return self.pending[:100]

    def _send(self, fields):
        if not 0 < len(fields["text"].strip().encode("utf-16-le")) <= 2 * 4096:
            raise RefusalError(400, "Bad Request: message is too long, or empty")
        buttons = json.loads(fields.get("reply_markup", "null"))
        chat = int(fields["chat_id"])
        self.sent.append(
            sent := self._message(BOT, chat, text=fields["text"], reply_markup=buttons)
        )
        return sent

    def _message(self, sender, chat, **fields):
        where = {"id": chat, "type": "private" if chat > 0 else "group"}
        message = {"message_id": next(self._numbers), "date": 1, "from": sender, "chat": where}
        return message | {name: value for name, value in fields.items() if value}


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        fields = dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode()))
        try:
            status, body = 200, {"ok": True, "result": self.server.answer(self.path, fields)}
        except RefusalError as refusal:
            status, body = refusal.status, refusal.body
        with suppress(ConnectionError):  # the bot was killed
            self.send_response(status)
            self.end_headers()
            self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_):
        pass
