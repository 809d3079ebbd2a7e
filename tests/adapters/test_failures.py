import time

import pytest

from parley.adapters.failures import TurnError, classify, safe_line


@pytest.mark.parametrize(
    ("words", "kind"),
    [
        ("unexpected status 401: no", "not_logged_in"),
        ("Not logged in · Please run /login", "not_logged_in"),
        ("HTTP 429.", "rate_limited"),
        ("You've hit your session limit", "rate_limited"),
        ("The model `x` does not exist", "unknown_model"),
        ("prompt is too long", "prompt_too_large"),
        ('File "agent.py", line 401, in main', "crashed"),
        ("at main.js:429:12, http://localhost:401/x, id 7f-404-a, took 1.429 s", "crashed"),
        ("unexpected quotation mark", "crashed"),
    ],
)
def test_classify(words, kind):
    assert classify(words) == kind


@pytest.mark.parametrize(
    ("words", "seconds"),
    [
        ("Your quota will reset after 2h3m4s.", 7384),
        ("429: try again in 20 minutes", 1200),
        ("Quota exceeded. Please retry in 1.5s.", 1.5),
    ],
)
def test_a_stated_wait_becomes_a_time(words, seconds):
    before = time.time()
    resets_at = TurnError(words).resets_at
    assert before + seconds <= resets_at <= time.time() + seconds


@pytest.mark.parametrize(
    ("words", "shown"),
    [
        ("Bad key sk-proj-abcdef123456 given", "Bad key *** given"),
        ("Authorization: Bearer abcdef123456", "Authorization: Bearer ***"),
        ("GET https://me:pw@host/x?key=abcdef123456&a=1", "GET https://***@host/x?key=***&a=1"),
        ("\x1b[31mred\x1b[0m\n  text\x07", "red text\ufffd"),
    ],
)
def test_quote(words, shown):
    assert safe_line(words, {}) == shown


def test_a_long_quote_keeps_both_ends():
    shown = safe_line("start " + "x" * 10_000 + " end", {})
    assert (shown[:5], shown[-3:]) == ("start", "end")
    assert len(shown) < 500
