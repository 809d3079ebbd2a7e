"""Starting channels, and delivering what is queued for them."""

import os

import anyio
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sqlalchemy import text

from parley.core.process import background
from parley.crew.channels.outbox import MAX_PARTS, split
from tests.support.channels import relaying, until
from tests.support.crew import set_config
from tests.support.hub import postgres

pytestmark = pytest.mark.slow


@given(st.text("a \né😀", max_size=2 * MAX_PARTS), st.integers(8, 20))
def test_parts_fit_and_lose_only_blank_space(whole, limit):
    parts = split(whole, limit)
    assert "".join("".join(parts).split()) == "".join(whole.split())
    assert all(part.strip() and len(part.encode("utf-16-le")) <= 2 * limit for part in parts)


def test_a_flood_is_cut_short():
    *parts, last = split("a line\n" * 100_000, 100)
    assert parts == ["a line\n" * 14] * MAX_PARTS
    assert "The rest is in" in last


async def test_a_channel_that_cannot_start_says_why_and_the_rest_go_on(slate, configure, caplog):
    faults = {
        "pigeon": ({}, "no kind of channel called 'pigeon'"),
        "broken": ({}, "No module named 'absent'"),
        "typo": ({"kind": "slate", "color": "red"}, "[crew.channels.typo]: color: unknown name"),
        "lost": ({"kind": "slate", "folder": "nowhere"}, "not an absolute path"),
        "unset": ({"kind": "slate", "token_env": "UNSET"}, "was not set"),
        "a:b": ({"kind": "slate"}, "name cannot be used"),
        "telegram": ({}, "no Telegram bot token"),
        "hub": ({}, "`parley join KEY --as crew-hub`"),
    }
    configure(slate={"allow": ["ann"]}, **{name: keys for name, (keys, _) in faults.items()})
    async with relaying() as relay:
        assert await slate.say("Hello")
        problems = (await relay.Status()).channels
    assert problems.pop("slate") == ""
    assert all(words in problems[name] for name, (_, words) in faults.items()), problems
    assert sorted(caplog.messages) == sorted(f"Channel {n}: {p}" for n, p in problems.items())


async def test_a_stuck_thread_blocks_no_other_and_catches_up_in_order(
    slate, configure, monkeypatch
):
    monkeypatch.setenv("KNOCK", "open-sesame\r\n")
    configure(chat={"kind": "slate", "allow": ["ann", "bob"], "token_env": "KNOCK"})
    slate.broken["ann"] = OSError("open-sesame was refused")
    async with relaying() as relay:
        assert (slate.setups[0].token, os.environ.get("KNOCK")) == ("open-sesame", None)
        ann, bob = relay.session("chat:ann"), relay.session("chat:bob")
        relay.notify(ann, "1" * 600)
        await relay.Answer(ask=relay.ask(ann, "Settled elsewhere?"), text="Yes")
        relay.notify(ann, "Say open-sesame, or password='hunter22'")
        relay.notify(bob, "Hello")
        await until(lambda: slate.sent and relay.problems["chat"])
        assert relay.problems["chat"] == (
            "Cannot send to ann. It failed: OSError('[secret] was refused')."
        )
    monkeypatch.setenv("KNOCK", "open-sesame")
    async with relaying() as relay:
        await until(lambda: relay.problems["chat"])
        slate.broken.clear()
        await relay.flushed()
        await until(lambda: not relay.problems["chat"])
    heading = f"perf#{ann} (Chores):\n\n"
    assert [(sent.conversation, sent.text) for sent in slate.sent] == [
        ("bob", f"perf#{bob} (Chores):\n\nHello"),
        ("ann", (heading + "1" * 600)[:500]),
        ("ann", (heading + "1" * 600)[500:]),
        ("ann", f"{heading}Say [secret], or password='[secret]'"),
    ]


async def test_a_title_that_is_cut_short_shows_no_part_of_a_secret(slate, monkeypatch):
    monkeypatch.setenv("SHOP_PASSWORD", secret := "horse-" * 20)
    async with relaying() as relay:
        await slate.say(f"Log in with {secret}")
        relay.notify(lead := relay.bound("chat:ann"), "Done.")
        await relay.flushed()
    assert slate.sent[0].text == f"lead#{lead} (Log in with [secret]):\n\nDone."


async def test_one_worker_runs_a_channel_and_another_takes_over(slate):
    with postgres() as url:
        set_config(crew={"database": url, "takeover": 10})
        leave, left = anyio.Event(), anyio.Event()

        async def first_worker():
            async with relaying():
                await leave.wait()
            left.set()

        async with background() as tasks:
            tasks.start_soon(first_worker)
            await slate.say("One")
            async with relaying() as second:
                assert (len(slate.setups), second.problems) == (1, {"chat": ""})
                with second.crew.store.reading() as db:  # as when a network fails
                    holder = "from pg_locks where locktype = 'advisory' and objsubid = 2"
                    db.execute(text(f"select pg_terminate_backend(pid) {holder}"))
                await until(lambda: len(slate.setups) > 1 and slate.listeners == 1)

                leave.set()
                await left.wait()
                await slate.say("/new Two")
                await second.flushed()
                assert second.messages(second.bound("chat:ann")) == [("chat:ann", "Two")]
                assert [sent.text.split("#")[0] for sent in slate.sent] == ["Stopped lead"]
