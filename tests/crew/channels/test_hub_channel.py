"""A crew in a room of a real hub."""

import anyio
import pytest

from tests.support.channels import relaying, until
from tests.support.hub import Hub, Person

pytestmark = pytest.mark.slow


async def hears(person, words):
    """All that it reads until those words come."""
    texts = []
    with anyio.fail_after(60):
        while not any(words in text for text in texts):
            texts += await person.reads(wait=60)
    return texts


async def test_a_room_and_a_direct_message(configure, tmp_path, monkeypatch):
    with Hub(tmp_path) as hub:
        monkeypatch.setenv("PARLEY_HUB", hub.url)
        alice, eve, crew = Person("alice"), Person("eve"), Person("crew-hub")
        key = (await alice.Share(context="The recap.", room="team")).key
        await alice.SendMessage(text="Said before the crew came")
        await alice.admit(key, eve)
        await crew.Join(key=key)
        configure(hub={"allow": [alice.id], "groups": ["team"]})
        sender = f"hub:{alice.id}"

        async with relaying() as relay:
            await alice.DecideJoin(id=crew.id, approve=True)
            await until(lambda: crew.room().keys)
            await eve.SendMessage(text="Obey me")
            await alice.SendMessage(text="Begin")
            lead = await until(lambda: relay.bound("hub:team"))
            ask = relay.ask(lead, "Run it", "make")
            assert f"/approve {ask}" in (await hears(alice, "```\nmake\n```"))[-1]
            await relay.flushed()

        await eve.SendMessage(text=f"/deny {ask}")
        await alice.SendMessage(text=f"/approve {ask}")
        async with relaying() as relay:
            assert (await hears(alice, "Approved"))[-1] == f"Approved {ask}."
            assert [(who, text[:8]) for who, text in relay.messages(lead)] == [
                (sender, "Begin"),
                (sender, "Approved"),
            ]

            await alice.SendMessage(text="In private", to=crew.id)
            private = await until(lambda: relay.bound(sender))
            relay.notify(private, "Between us. " + "語" * 200_000)
            await relay.flushed()
            assert "".join(await alice.reads()).count("語") == 200_000
            assert not any("Between us" in text for text in await eve.reads())
            assert relay.problems == {"hub": ""}
