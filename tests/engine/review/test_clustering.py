import pytest
from hypothesis import given
from hypothesis import strategies as st

from parley.engine.review.claim import Claim
from parley.engine.review.merge.clustering import clearest_first, cluster_claims


def claim(spec):
    """From "reviewer path:first-last message | quote". A path of "?" is no path."""
    reviewer, place, text = spec.split(" ", 2)
    path, _, lines = place.partition(":")
    numbers = [int(number) for number in lines.split("-") if number] or [None]
    message, _, quote = text.partition(" | ")
    path = None if path == "?" else path
    return Claim(spec, reviewer, message, "warning", path, quote or None, numbers[0], numbers[-1])


def check(*want):
    groups = cluster_claims([claim(spec) for group in want for spec in group])
    assert sorted(sorted(c.id for c in group) for group in groups) == sorted(map(sorted, want))


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("file is never closed", "leaks the file handle"),
        ("file is never closed | file = open(path)", "leaks the file handle | open(path)"),
        ("Undefined name `totl` (F821)", 'Name "totl" is not defined (name-defined)'),
        ("Off-by-one: the loop runs one step too far", "Raises IndexError on the last iteration"),
        ("`user` may be None here", "Missing null check before reading user.name"),
        ("SQL injection through name", "Use a parameterized query; an attacker controls this SQL"),
        ("Mutable default argument", "The default list is mutable and shared between calls"),
        ("Divides by zero when the list is empty", "ZeroDivisionError for empty input"),
        ("Die Datei wird nie geschlossen", "Datei wird nicht geschlossen, das Handle bleibt offen"),
        ("Файл не закрывается", "Открытый файл никогда не закрывается"),
        ("文件句柄没有关闭", "打开的文件没有被关闭，导致句柄泄漏"),
        ("???", "???"),
    ],
)
def test_rewordings_on_one_line_are_one_finding(one, other):
    check([f"a f:7 {one}", f"b f:7 {other}"])


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("file is never closed", "file is opened without an encoding"),
        ("file is never closed", "path traversal: the file name comes from the request"),
        (
            "SQL injection: `user_id` goes into the query",
            "`user_id` may be None, so the query fails",
        ),
        (
            "total / count divides by zero for no items | return total / count",
            "total / count returns a float, but callers expect an int | return total / count",
        ),
        ("Undefined name `x`", "Undefined name `y`"),
        ("undefined name x", "undefined name y"),
        ("The password is hard-coded", "The password is compared in variable time"),
        ("Die Datei wird nie geschlossen", "Die Variable wird nie benutzt"),
        ("文件句柄没有关闭", "路径来自用户输入，可能被遍历"),
        ("???", "!!!"),
    ],
)
def test_two_bugs_on_one_line_stay_two(one, other):
    check([f"a f:7 {one}"], [f"b f:7 {other}"])


@pytest.mark.parametrize(
    ("one", "other", "together"),
    [
        ("f:7", "f:9", True),
        ("f:7", "f:207", False),
        ("f:7", "g:7", False),
        ("f:7", "f", True),
        ("f:7", "?", True),
        ("?", "?", True),
    ],
)
def test_a_stock_phrase_merges_only_in_the_same_place(one, other, together):
    a, b = f"a {one} undefined name x", f"b {other} undefined name x"
    check([a, b]) if together else check([a], [b])


@pytest.mark.parametrize("quoted", [True, False])
@pytest.mark.parametrize(
    ("quote", "messages"),
    [
        (
            "if item not in seen:",
            [
                "`seen` is never added to, so this check always passes and duplicates get through.",
                "Removing `seen.add(item)` breaks deduplication: every element is in the result.",
                "The set stays empty, so the function no longer filters out repeated items.",
            ],
        ),
        (
            "if key in seen:",
            [
                "Nothing populates `seen` any more, so the same key is emitted twice.",
                "Duplicate keys are no longer skipped, as the line that recorded them was deleted.",
                "This condition can never be true: the set starts empty. Restore seen.add(key).",
            ],
        ),
        (
            "result.append(x)",
            [
                "seen is never updated, so duplicates are not removed.",
                "The function returns repeated values because nothing is added to the seen set.",
                "Deduplication is broken: the membership test is always false.",
            ],
        ),
        (
            "db.save(order)",
            [
                "The coroutine is never awaited, so the order is not written.",
                "Missing `await`: save() returns before anything is persisted and errors are lost.",
                "db.save is async; calling it like this only creates a coroutine.",
            ],
        ),
        (
            "time.sleep(timeout_ms)",
            [
                "`sleep` takes seconds but is given milliseconds, so it waits 1000 times too long.",
                "Unit mismatch: a 500 ms timeout becomes more than eight minutes.",
                "The conversion to seconds was dropped. Divide timeout_ms by 1000.",
            ],
        ),
        (
            "while attempts < MAX_RETRIES:",
            [
                "`attempts` is never incremented, so a failing request is retried for ever.",
                "Infinite loop: the counter stays at 0 after the increment was removed.",
                "The retry limit has no effect because nothing increases attempts.",
            ],
        ),
    ],
)
def test_three_reviewers_on_one_line_in_their_own_words_are_one_finding(quote, messages, quoted):
    ending = f" | {quote}" if quoted else ""
    check([f"{reviewer} f:7 {messages[n]}{ending}" for n, reviewer in enumerate("abc")])


def test_a_third_reviewer_who_names_another_fault_on_the_line_stands_alone():
    check(
        ["a f:7 SQL injection through `name`.", "b f:7 Use a parameterized query for `name`."],
        ["c f:7 `name` may be None, which makes the query fail."],
    )


def test_two_faults_that_everyone_finds_on_one_line_are_paired_off():
    check(
        ["a f:7 The cache key omits the currency.", "b f:7 Cached prices ignore the currency."],
        ["a f:7 The cache is never evicted.", "b f:7 This cache grows without bound."],
    )


@pytest.mark.parametrize("elsewhere", ["config.py:400", "main.py:3"])
def test_one_bug_anchored_in_two_places_is_one_finding(elsewhere):
    check(
        [
            "a config.py:9 `read_config` now returns None for a missing file, and start() uses it.",
            f"b {elsewhere} start() crashes if the file is missing, as `read_config` returns None.",
        ]
    )


AT_THE_CAUSE = (
    "`to_cents` now truncates the amount instead of rounding it, so a price such as 19.99, which "
    "binary floating point stores as 19.98999, becomes 1998. Invoices built from these amounts are "
    "a cent short, and their totals stop matching what the payment provider charged the customer."
)
AT_THE_EFFECT = (
    "Round before converting. The invoice total sums values from `to_cents`, which truncates "
    "floating point prices. Whenever a line holds an amount like 0.29, the customer is billed one "
    "cent less, and the nightly reconciliation with the payment provider rejects the whole batch."
)
ANOTHER_FAULT = (
    "`to_cents` assumes that every currency has two decimal places. Yen have none and dinars have "
    "three, so orders from Japan are multiplied a hundredfold while Kuwaiti ones shrink tenfold. "
    "Look the exponent up in the ISO table, which the settings module already loads at startup."
)


def test_long_messages_are_grouped_by_their_words_more_than_their_places():
    check(
        [f"a money.py:7 {AT_THE_CAUSE}", f"b invoice.py:80 {AT_THE_EFFECT}"],
        [f"c money.py:7 {ANOTHER_FAULT}"],
    )


@pytest.mark.parametrize("message", ["Line too long", "`os` imported but unused", AT_THE_CAUSE])
def test_an_analysers_message_is_a_finding_in_each_place(message):
    places = [f"{path}:{line}" for path in "fgh" for line in (1, 2, 3, 90)]
    check(*([f"lint {place} {message}"] for place in places))
    check(*([f"lint {place} {message}", f"other {place} {message}"] for place in places))


def test_a_weak_likeness_needs_the_same_spot():
    one, other = "Off-by-one: the loop runs one step too far", "Raises IndexError at the end"
    check([f"a f:7-8 {one}", f"b f:8 {other}"])
    check([f"a f:7 {one}"], [f"b f:9 {other}"])
    check([f"a f:1-90 {one}"], [f"b f:8 {other}"])


@pytest.mark.parametrize("elsewhere", ["g:1", "f:300"])
def test_a_claim_with_no_place_does_not_join_two_places(elsewhere):
    specs = ["a f:1 leaks the socket", f"b {elsewhere} leaks the socket", "c ? leaks the socket"]
    assert sorted(map(len, cluster_claims(list(map(claim, specs))))) == [1, 2]


def test_a_reviewer_repeating_itself_is_one_finding():
    check(["a f:7 The file is never closed", "a f:7 file never closed.", "b f:7 leaks the file"])


def test_one_mistake_made_twice_is_paired_line_by_line():
    check(*([f"a f:{n} Undefined name `x`", f'b f:{n} Name "x" is not defined'] for n in (7, 8)))
    check(*([f"a f:7 Undefined name `{n}`", f'b f:7 Name "{n}" is not defined'] for n in "xy"))


def test_shows_a_placed_member_that_says_what_the_others_say():
    central = "b f:7 the cache key omits the tenant"
    specs = ["a f:7 cache key is too short", central, "c f:7 key omits tenant, mixing up customers"]
    assert cluster_claims(list(map(claim, specs)))[0][0].id == central
    vague = "a ? the cache key omits the tenant of the request"
    assert cluster_claims([claim(vague), claim(central)])[0][0].id == central


def test_agreement_is_found_among_thousands():
    check(*([f"{r} ? job_{n} ignores the result of step_{n}" for r in "abc"] for n in range(700)))
    assert (
        len(cluster_claims([Claim(str(n), str(n % 3), "missing check") for n in range(2000)])) == 1
    )


CLAIMS = st.lists(
    st.builds(
        "{} {}{} {}".format,
        st.sampled_from("abc"),
        st.sampled_from("fg?"),
        st.sampled_from(["", ":1", ":1-3", ":9", ":18", ":99"]),
        st.lists(st.sampled_from(["file", "leak", "None", "`x`", "`y`"]), min_size=1).map(" ".join),
    ),
    unique=True,
    max_size=25,
).map(lambda specs: list(map(claim, specs)))


@given(CLAIMS, st.data())
def test_any_order_gives_the_same_partition(claims, data):
    groups = cluster_claims(claims)
    assert cluster_claims(data.draw(st.permutations(claims))) == groups
    assert sorted(c.id for group in groups for c in group) == sorted(c.id for c in claims)
    assert all(clearest_first(group[::-1]) == group for group in groups)
