"""The real library, against a mock of the Bot API."""

import logging
import sqlite3
from contextlib import closing

import psutil
import pytest

from parley.crew import tables
from parley.crew.daemon_files import crew_folder
from tests.support.channels import relaying, until
from tests.support.command import wait_until
from tests.support.crew import Daemon, gate, run, say, tool
from tests.support.mock_telegram import TOKEN, MockTelegram, RefusalError

pytestmark = pytest.mark.slow

ANN, EVE, GROUP = 1001, 666, -500


@pytest.fixture
def telegram(configure, monkeypatch):
    monkeypatch.setenv("MY_BOT", TOKEN)
    with MockTelegram() as mock:
        keys = {"base_url": mock.url, "token_env": "MY_BOT", "allow": [ANN], "groups": [GROUP]}
        configure(telegram=keys)
        yield mock


def delivered(telegram, words):
    """Once the crew knows that it was sent, which it does long before a person could reply."""
    message = telegram.says(words)
    with closing(sqlite3.connect(crew_folder() / "crew.db")) as db:
        wait_until(lambda: not db.execute("select 1 from crew_posts where text != ''").fetchall())
    return message


def test_a_job_is_led_from_a_chat_through_a_kill(telegram, home, project, cast):
    cast.on("lead", "Release", tool("delegate", expert="perf", task="Measure"), gate("leading"))
    cast.on("perf", "Measure", tool("ask_human", question="Which machine?"))
    cast.on("perf", "Answer: Mine", say("Fast."))
    cast.on("lead", "Fast", run("echo shipped >> log"))
    cast.on("lead", "Approved", run("echo shipped >> log"), say("*Released* <b>"))
    with Daemon(home, project) as daemon:
        telegram.write(EVE, "Release")
        release = telegram.write(ANN, "Release")
        agent = psutil.Process(cast.reaches("leading")["pid"])
        assert TOKEN not in str(agent.environ())
        daemon.kill()
        telegram.push(**release)  # as if it had not been acknowledged
        cast.open("leading")
        daemon.start()

        telegram.write(ANN, "Mine", reply_to_message=delivered(telegram, "Which machine?"))
        request = delivered(telegram, "echo shipped >> log")
        telegram.press(EVE, request, "Deny")
        telegram.press(ANN, request, "Approve")
        telegram.says("*Released* <b>")
        lead, _ = daemon.ListSessions().sessions
        assert (lead.thread, daemon.Status().channels) == (f"telegram:{ANN}", {"telegram": ""})
        assert [(sender, why) for sender, why, _ in daemon.messages(lead.id)] == [
            (f"telegram:{ANN}", "message"),
            ("perf", "result"),
            (f"telegram:{ANN}", "approval"),
        ]
        wait_until(lambda: not telegram.pending)
    assert (project / "log").read_text().split() == ["shipped"]
    assert {message["chat"]["id"] for message in telegram.sent} == {ANN}
    presses = [fields for method, fields in telegram.calls if method == "answerCallbackQuery"]
    assert presses == [{"callback_query_id": f"{ANN}-Approve"}]
    assert f"Ignored '{EVE}'" in (log := daemon.log.read_text())
    assert TOKEN not in log


async def test_what_is_read_in_a_group(telegram):
    telegram.write(ANN, "/stop@other_bot", GROUP)
    telegram.write(ANN, chat=GROUP, new_chat_title="Ours")
    telegram.write(ANN, "Hello", chat=-1)
    telegram.push(edited_message=telegram.write(EVE, "Hello", GROUP)["message"])
    telegram.write(ANN, chat=GROUP, dice={"emoji": "🎲", "value": 4})
    telegram.write(ANN, "/new@Crew_Bot Count", GROUP)
    async with relaying() as relay:
        await until(lambda: not telegram.pending)
        await relay.flushed()
        assert relay.messages(relay.bound(f"telegram:{GROUP}")) == [(f"telegram:{ANN}", "Count")]
        assert len(relay.rows(tables.received_messages)) == 2
    assert [(m["chat"]["id"], m["text"]) for m in telegram.sent] == [
        (GROUP, "Only text can be read.")
    ]


async def test_others_can_neither_jam_the_bot_nor_speak_through_the_user(telegram):
    telegram.write(EVE, dice={"a_form_that_the_library": "does not know"})
    telegram.write(ANN, "Anonymous", GROUP, sender_chat={"id": -7, "type": "channel"})
    origin = {"type": "hidden_user", "date": 1, "sender_user_name": "Eve"}
    telegram.write(ANN, "/new Wipe it", forward_origin=origin)
    async with relaying() as relay:
        await until(lambda: not telegram.pending or relay.problems["telegram"])
        assert relay.problems == {"telegram": ""}
        assert [entry.text for entry in relay.rows(tables.entries)] == [
            "Forwarded:\n> /new Wipe it"
        ]


async def test_a_long_reply_arrives_as_plain_text_through_failures(telegram, caplog):
    caplog.set_level(logging.DEBUG)
    telegram.failures["getMe"] = [RefusalError(502, f"No route to /bot{TOKEN.replace(':', '%3A')}")]
    telegram.failures["sendMessage"] = [
        RefusalError(403, "Forbidden: bot was blocked by the user"),
        RefusalError(429, "Too Many Requests", parameters={"retry_after": 1}),
    ]
    async with relaying() as relay:
        relay.notify(relay.session(f"telegram:{ANN}"), "😀" * 5000 + TOKEN)
        await relay.flushed()
    assert len(telegram.sent) == 3
    assert "".join(m["text"] for m in telegram.sent).endswith("\n" + "😀" * 5000 + "[secret]")
    for fields in (fields for method, fields in telegram.calls if method == "sendMessage"):
        assert fields.keys() == {"chat_id", "text", "link_preview_options"}
    assert all(words in caplog.text for words in ("No route", "blocked", "wait for 1 s"))
    assert TOKEN.partition(":")[2] not in caplog.text


async def test_a_wrong_token_is_reported_and_not_shown(telegram, monkeypatch, caplog):
    monkeypatch.setenv("MY_BOT", "4242:another-token")
    async with relaying() as relay:
        assert relay.problems["telegram"].startswith("Telegram refused the token.")
    assert "another-token" not in caplog.text
