"""The channel for a Telegram bot. It uses long polling, so no port is opened."""

import logging
import re
import warnings
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import asynccontextmanager, contextmanager, suppress
from textwrap import indent
from typing import Any, NoReturn

from pydantic import HttpUrl

from parley.core import extras
from parley.core.errors import ParleyError, UsageError
from parley.core.model import Model
from parley.core.secrets import MARK
from parley.crew.channels.base import Hear, Incoming, Setup, SlowDownError

try:
    from telegram import Bot, InlineKeyboardButton, InlineKeyboardMarkup, Message, Update
    from telegram.constants import MessageLimit
    from telegram.error import EndPointNotFound, InvalidToken, RetryAfter, TelegramError
    from telegram.request import HTTPXRequest
except ImportError:
    extras.require("telegram")
    raise

POLL_SECONDS = 50
REPLY_SECONDS = 30

_TOKEN_ADVICE = (
    "Put the one from @BotFather in a variable, name that in token_env, and restart the crew."
)

logger = logging.getLogger(__name__)


class TelegramOptions(Model):
    """The config keys that are particular to a Telegram channel."""

    base_url: HttpUrl = HttpUrl("https://api.telegram.org")


@asynccontextmanager
async def connect(setup: Setup) -> AsyncIterator["TelegramChannel"]:
    server = str(setup.options(TelegramOptions).base_url).rstrip("/")
    if not re.fullmatch(r"\d+:[\w-]+", setup.token, re.ASCII):
        raise UsageError("It has no Telegram bot token.", _TOKEN_ADVICE)
    for library in ("httpx", "telegram"):  # they log URLs and error pages, which hold the token
        logging.getLogger(library).setLevel(logging.CRITICAL + 1)
    warnings.filterwarnings("ignore", "Please use 'Bot.getUpdates'")  # see `_poll`
    # One pool for polling and sending, as each loads all the certificates.
    http = HTTPXRequest(connection_pool_size=16, read_timeout=REPLY_SECONDS, pool_timeout=None)
    with _translate_errors(setup.token):
        async with Bot(setup.token, f"{server}/bot", request=http, get_updates_request=http) as bot:
            yield TelegramChannel(bot)


class TelegramChannel:
    """A `Channel` on Telegram. A conversation is a chat."""

    limit = int(MessageLimit.MAX_TEXT_LENGTH)

    def __init__(self, bot: Bot) -> None:
        self._bot = bot

    async def listen(self, hear: Hear) -> NoReturn:
        offset = None
        while True:
            updates = await self._poll(offset)
            for fields in updates:
                if update := self._parse(fields):
                    await self._handle(update, hear)
            # An offset acknowledges all before it. It is not kept: after a quiet week, Telegram
            # numbers updates from a random start.
            offset = updates[-1]["update_id"] + 1 if updates else None

    async def send(self, conversation: str, text: str, buttons: Mapping[str, str]) -> str:
        row = [InlineKeyboardButton(label, callback_data=says) for label, says in buttons.items()]
        with _translate_errors(self._bot.token):
            sent = await self._bot.send_message(
                conversation,
                text,
                reply_markup=InlineKeyboardMarkup([row]) if row else None,
                disable_web_page_preview=True,  # or Telegram would fetch a URL that a model wrote
            )
        return self._message_id(sent)

    async def _poll(self, offset: int | None) -> list[dict[str, Any]]:
        """Wait for updates, and return them unparsed.

        The library's `get_updates` fails on a single update that it cannot parse, which anyone
        could send.
        """
        kinds = [Update.MESSAGE, Update.CALLBACK_QUERY]
        parameters = {"offset": offset, "timeout": POLL_SECONDS, "allowed_updates": kinds}
        with _translate_errors(self._bot.token):
            updates: list[dict[str, Any]] = await self._bot.do_api_request(
                "getUpdates", parameters, read_timeout=POLL_SECONDS + REPLY_SECONDS
            )
        return updates

    def _parse(self, fields: dict[str, Any]) -> Update | None:
        try:
            return Update.de_json(fields, self._bot)
        except Exception as error:  # the library has no error of its own for this
            logger.warning("Ignored what python-telegram-bot cannot read: %s", type(error).__name__)
            return None

    async def _handle(self, update: Update, hear: Hear) -> None:
        if not (update.effective_chat and update.effective_user):
            return
        where = str(update.effective_chat.id), str(update.effective_user.id)
        if press := update.callback_query:
            if await hear(Incoming(f"press:{press.id}", *where, press.data or "")):
                with suppress(TelegramError):  # it only ends a spinner, and fails if it is late
                    await press.answer()
        elif (message := update.message) and (text := self._text(message)) is not None:
            earlier = (
                self._message_id(message.reply_to_message) if message.reply_to_message else None
            )
            await hear(Incoming(self._message_id(message), *where, text, earlier))

    def _text(self, message: Message) -> str | None:
        """Return a message's text, or None for an event or another bot's command."""
        if message.sender_chat:  # all who write in a chat's name share one user id
            return None
        if not message.text:
            return "" if message.effective_attachment else None
        if message.forward_origin:  # someone else's words, which give no command
            return f"Forwarded:\n{indent(message.text, '> ')}"
        if addressed := re.fullmatch(r"(/\w+)@(\w+)(.*)", message.text, re.DOTALL):
            command, bot, rest = addressed.groups()
            return command + rest if bot.lower() == self._bot.username.lower() else None
        return message.text

    def _message_id(self, message: Message) -> str:
        return f"{self._bot.id}:{message.id}"  # another bot would number the same chat anew


@contextmanager
def _translate_errors(token: str) -> Iterator[None]:
    """Raise Parley's errors for the library's. The cause is dropped, as it can quote the token."""
    try:
        yield
    except (InvalidToken, EndPointNotFound):  # the latter is how a poll reports it
        raise UsageError("Telegram refused the token.", _TOKEN_ADVICE) from None
    except RetryAfter as error:
        raise SlowDownError(error.retry_after) from None
    except TelegramError as error:
        words = error.message.replace(token.partition(":")[2], MARK)
        raise ParleyError(f"Telegram: {words.rstrip('.: ')}.") from None
