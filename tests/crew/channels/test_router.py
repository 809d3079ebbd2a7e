"""Who is heard, and which session or question a message reaches."""

import pytest

from parley.core.errors import ParleyError
from parley.crew import tables
from tests.support.channels import relaying

ANN = "chat:ann"  # her thread, and her name as a sender


async def answer_to(relay, slate, text, **fields):
    """All that the crew itself says to a message."""
    await relay.flushed()
    before = len(slate.sent)
    await slate.say(text, **fields)
    await relay.flushed()
    return "".join(sent.text for sent in slate.sent[before:])


async def test_a_stranger_gets_nothing_and_is_logged_once(slate, configure, caplog):
    async with relaying() as relay:
        assert not await slate.say("/help", sender="eve")
        assert not await slate.say("Hello", sender="eve", conversation="team")
        assert not await slate.say("Hello", conversation="lobby")
        configure(chat={"kind": "slate"})
        assert not await slate.say("Hello")
        relay.notify(relay.session(ANN), "For ann, who has been struck off.")
        await relay.flushed()
        assert (
            relay.rows(tables.received_messages) == relay.rows(tables.entries) == slate.sent == []
        )
    assert [message.removeprefix("Channel chat: ") for message in caplog.messages] == [
        "Ignored 'eve', who is not in `allow`.",
        "Ignored a message in 'lobby', which is not in `groups`.",
        "Ignored 'ann', who is not in `allow`.",
        "Sent nothing to 'ann': not in `allow` or `groups`.",
    ]


async def test_a_conversation_keeps_its_session_and_a_message_counts_once(slate):
    async with relaying():
        await slate.say("Fix it", name="first")
    async with relaying() as relay:
        await slate.say("Fix it", name="first")
        await slate.say("/etc/hosts too")
        await slate.say("Mine", sender="bob", name="first")
        await slate.say("Ours", sender="bob", conversation="team")
        assert relay.messages(relay.bound(ANN)) == [(ANN, "Fix it"), (ANN, "/etc/hosts too")]
        assert relay.messages(relay.bound("chat:team")) == [("chat:bob", "Ours")]
        assert [(s.thread, s.title) for s in (await relay.ListSessions()).sessions] == [
            ("chat:team", "Ours"),
            ("chat:bob", "Mine"),
            (ANN, "Fix it"),
        ]


async def test_deleting_a_session_deletes_its_message_ids_but_not_the_conversations(slate):
    async with relaying() as relay:
        await slate.say("Fix it", name="first")
        await slate.say("Mine", sender="bob")
        deleted, kept = relay.bound(ANN), relay.bound("chat:bob")
        for session in (deleted, kept):
            await relay.Send(session=session, text="More", id="0123456789")
        await relay.Stop(session=deleted)
        await relay.Delete(session=deleted)
        assert {row.thread for row in relay.rows(tables.received_messages)} == {
            ANN,
            "chat:bob",
            kept,
        }
        await slate.say("Fix it", name="first")  # delivered again
        assert [session.id for session in (await relay.ListSessions()).sessions] == [kept]


async def test_new_and_stop(slate):
    async with relaying() as relay:
        await slate.say("One")
        first = relay.bound(ANN)
        assert await answer_to(relay, slate, "/new Two") == f"Stopped lead#{first}."
        second = relay.bound(ANN)
        assert relay.messages(second) == [(ANN, "Two")]

        relay.ask(mission := relay.session(ANN), "Which?")
        others = relay.ask(relay.session("chat:bob"), "Which?")
        said = await answer_to(relay, slate, "/stop")
        assert sorted(said.split()[1::2]) == [f"lead#{second}.", f"perf#{mission}."]
        assert await answer_to(relay, slate, "/stop") == "Nothing is at work."
        assert (relay.bound(ANN), relay.status(others)) == (second, "open")

        await relay.Delete(session=second)
        await slate.say("Three")
        assert relay.messages(relay.bound(ANN)) == [(ANN, "Three")]
        assert "starts a new session" in await answer_to(relay, slate, "/new")
        assert not relay.bound(ANN)


async def test_answers_reach_the_questions_that_they_are_for(slate):
    async with relaying() as relay:
        await slate.say("Begin")
        lead, mission = relay.bound(ANN), relay.session(ANN)
        child = relay.session(ANN, parent=lead)
        asks = [relay.ask(*each) for each in ((child, "A?"), (mission, "B?"), (mission, "C?"))]
        relay.notify(relay.session(ANN, parent=mission), "News.")
        assert "3 questions open" in await answer_to(relay, slate, "Hurry")
        a, b, _, news, _ = slate.sent
        assert b.text == f"perf#{mission} (Chores) asks:\n\nB?\n\n" + (
            f"Reply, or write /answer {asks[1]} TEXT."
        )

        said = await answer_to(relay, slate, "1", reply_to=a.receipt)
        assert said == f"Answered perf#{child}."
        assert "open in this" in await answer_to(relay, slate, f"/answer {asks[2]} 0", sender="bob")
        await slate.say(f"/answer {asks[2]} 3")
        await slate.say("2")
        await slate.say("Why?", reply_to=news.receipt)
        assert relay.messages(lead) == [(ANN, "Begin"), (ANN, "Hurry")]
        assert relay.messages(child) == [(ANN, "Question: A?\n\nAnswer: 1")]
        assert [text for _, text in relay.messages(mission)] == [
            "Question: C?\n\nAnswer: 3",
            "Question: B?\n\nAnswer: 2",
            "Why?",
        ]


async def test_only_an_explicit_act_in_its_own_thread_approves(slate):
    async with relaying() as relay:
        ask = relay.ask(session := relay.session(ANN), "Run it", "rm -r build")
        await relay.flushed()
        (request,) = slate.sent
        assert "```\nrm -r build\n```" in request.text
        for text in ("yes", "/approve", f"/approve {ask[:4]}", f"/approve {ask} not"):
            await slate.say(text)
        await slate.say("yes", reply_to=request.receipt)
        await slate.say(f"/answer {ask} yes")
        await slate.say(f"/approve {ask}", sender="bob")
        await slate.say(f"/approve {ask}", sender="eve", conversation="ann")
        assert (relay.status(ask), relay.messages(session)) == ("open", [])

        assert await answer_to(relay, slate, request.buttons["Approve"]) == f"Approved {ask}."
        assert "is open" in await answer_to(relay, slate, request.buttons["Deny"])
        assert (relay.status(ask), relay.messages(session)[0][0]) == ("approved", ANN)


async def test_what_has_not_arrived_is_neither_answered_nor_approved(slate):
    slate.broken["ann"] = ParleyError("The network is down.")
    async with relaying() as relay:
        question = relay.ask(relay.session(ANN), "May I drop the table?")
        approval = relay.ask(relay.session(ANN), "Run it", "rm -r build")
        await slate.say("Yes")
        await slate.say(f"/approve {approval}")
        assert (relay.status(question), relay.status(approval)) == ("open", "open")
        assert relay.messages(relay.bound(ANN)) == [(ANN, "Yes")]


@pytest.mark.parametrize(
    "detail",
    ["echo " * 100, "API_TOKEN=abcdef123456 ./ship", *(f"l{c}s" for c in "\r\u202e\u200b\u3164")],
)
async def test_what_cannot_be_shown_exactly_can_only_be_denied(slate, detail):
    async with relaying() as relay:
        ask = relay.ask(session := relay.session(ANN), "Run it", detail)
        assert "parley crew console" in await answer_to(relay, slate, f"/approve {ask}")
        assert "parley crew console" in slate.sent[0].text
        assert (slate.sent[0].buttons, relay.status(ask)) == ({}, "open")
        await slate.say(f"/deny {ask} Not now")
        assert (relay.status(ask), relay.messages(session)[0][1][-7:]) == ("denied", "Not now")


async def test_what_cannot_be_acted_on_is_explained_and_changes_nothing(slate, project):
    async with relaying() as relay:
        await slate.say("Begin")
        ask = relay.ask(lead := relay.bound(ANN), "Which?")
        project.rename(project.with_name("moved"))
        for text, words in [
            ("", "Only text"),
            ("/start", "/new [TASK]"),
            ("/aprove it", "/new [TASK]"),
            ("x" * 200_001, "200,000 characters"),
            (f"/approve {ask}", "is a question"),
            ("/new Two", "is not a folder"),
        ]:
            assert words in await answer_to(relay, slate, text)
        assert (relay.bound(ANN), relay.status(ask)) == (lead, "open")
        assert relay.messages(lead) == [(ANN, "Begin")]
