import pytest

from parley.api import FakeAgent, Parley


def broken(prompt):
    raise RuntimeError("It broke.")


@pytest.mark.parametrize(
    ("kind", "panel", "then"),
    [
        ("compare", "bad,ann,bob", ("compare", ["ann", "bob"])),
        ("fuse", "bad,ann,bob", ("fuse", ["ann", "bob"])),
        ("fuse", "bad,ann", ("ask", ["ann"])),
    ],
)
def test_only_those_who_answered_are_asked(tmp_path, kind, panel, then):
    agents = [bad := FakeAgent("bad", broken), FakeAgent("ann", "A."), FakeAgent("bob", "B.")]
    with Parley(tmp_path, agents=agents) as parley:
        result = parley.follow_up(getattr(parley, kind)("Why?", panel), "And?")
    assert ((result.kind, result.panel), result.status, len(bad.prompts)) == (then, "complete", 1)


def test_a_repeated_target_keeps_its_own_reply_when_the_first_has_gone(tmp_path):
    ann = FakeAgent("ann", lambda _: "The second panelist's." * (len(ann.prompts) % 2 == 0))
    with Parley(tmp_path, agents=[ann]) as parley:
        runs = (parley.compare("Why?", "ann,ann") for _ in range(50))  # either one may start first
        first = next(run for run in runs if run.attempts[0].status == "failed")
        assert [attempt.status for attempt in first.attempts] == ["failed", "complete"]
        assert parley.follow_up(first, "And?").panel == ["ann"]
    assert "The second panelist's." in ann.prompts[-1]
