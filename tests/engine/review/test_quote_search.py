import pytest
from hypothesis import given
from hypothesis import strategies as st

from parley.engine.review.placement.quote_search import QuoteSearch

TEXT = """\
def load(path, user_id):
    handle = open(path, "r", encoding="utf-8")
    rows = parse(handle.read())

    if not rows:
        return None
    return rows[0]
\f
def save(path, rows):  # naïve 😀\u2028
    if not rows:
        return None
    limit = compute_limit(rows, 1.5)
    total = (limit
        - len(rows))
"""


def check(quote, want, *, verbatim=True, **options):
    """`want` is the first line and the code found, in the text as LF and as CRLF."""
    for newline in ("\n", "\r\n"):
        text = TEXT.replace("\n", newline)
        found = QuoteSearch(text).find(quote, **options)
        if want is None:
            assert found is None
            continue
        line, code = want
        assert text[found.start : found.end] == code.replace("\n", newline)
        assert (found.start_line, found.end_line) == (line, line + code.count("\n"))
        assert found.verbatim == verbatim


@pytest.mark.parametrize(
    "quote",
    [
        "rows = parse(handle.read())\n\n    if not rows:",
        "\trows=parse( handle.read() )\r\n\tif not rows:\r\n",
        "rows = parse(handle.read()) if not rows:",
        "```python\nrows = parse(handle.read())\nif not rows:\n```",
        "`rows = parse(handle.read()) if not rows:`",
        "3: rows = parse(handle.read())\n4:\n5: if not rows:",
        "  3 |     rows = parse(handle.read())\n  4 |\n  5 |     if not rows:",
        "3\trows = parse(handle.read())\n5\tif not rows:",
        "@@ -3,3 +3,3 @@\n-    rows = []\n+    rows = parse(handle.read())\n \n     if not rows:",
        "3 +    rows = parse(handle.read())\n  -    rows = []\n5      if not rows:",
        "+ 3 | rows = parse(handle.read())\n  5 | if not rows:",
    ],
)
def test_whitespace_and_decoration_make_no_difference(quote):
    check(quote, (3, "rows = parse(handle.read())\n\n    if not rows:"))


def test_a_minus_that_is_code_stays():
    check("(limit\n- len(rows))", (13, "(limit\n        - len(rows))"))
    check("+total = (limit\n+    - len(rows))", (13, "total = (limit\n        - len(rows))"))


@pytest.mark.parametrize(
    ("options", "line"),
    [
        ({}, None),
        ({"hint": 4}, 6),
        ({"hint": 400}, 11),
        ({"within": [(9, 14)]}, 11),
        ({"within": [(9, 14)], "hint": 6}, 11),
        ({"within": [(1, 7), (9, 14)]}, None),
        ({"within": [(1, 7), (9, 14)], "hint": 10}, 11),
    ],
)
def test_a_quote_that_occurs_twice_needs_telling_apart(options, line):
    check("return None", line and (line, "return None"), **options)


def test_a_gutter_is_a_hint():
    check("11 | return None", (11, "return None"))


def test_a_hint_never_moves_a_quote():
    check("rows[0]", (7, "rows[0]"), hint=1, within=[(1, 2)])


def test_twice_on_one_line_is_placed_but_not_replaced():
    found = QuoteSearch("a = 1\nb = size(x) * size(x)\n").find("size(x)")
    assert (found.start_line, found.start, found.end, found.verbatim) == (2, 10, 27, False)


@pytest.mark.parametrize(
    ("quote", "want"),
    [
        ("handle = open(...)", (2, 'handle = open(path, "r", encoding="utf-8")')),
        ("if not rows:\n    # ...\nreturn rows[0]", (5, TEXT[TEXT.index("if") :].split("\n\f")[0])),
        ("limit = compute_limit(…", (12, "limit = compute_limit(")),
        ("rows = parse(handel.read())", (3, "rows = parse(handle.read())")),
        (
            "handle = open(path, 'r', encoding='utf-8');",
            (2, 'handle = open(path, "r", encoding="utf-8")'),
        ),
    ],
)
def test_elided_and_misquoted_code_is_placed_but_not_verbatim(quote, want):
    check(quote, want, verbatim=False)


def test_exact_refuses_a_misquote():
    check("rows = parse(handel.read())", None, exact=True)


@pytest.mark.parametrize(
    "quote",
    [
        "",
        " \n",
        "...",
        "```",
        "id",
        "user",
        "notrows",
        "rows, 1",
        "return rows[1]",
        "rows = parse(handle.close())",
        "limit = compute_limit(rows, 2.5)",
        "os.system(command)",
        "-    rows = parse(handle.read())",
        "return rows[0] ... def load(",
    ],
)
def test_a_quote_that_is_nowhere_is_not_guessed(quote):
    check(quote, None, hint=3)


def test_a_misquote_of_either_of_two_lines_is_not_guessed():
    code = QuoteSearch("result = compute(value_a)\nresult = compute(value_b)\n")
    assert code.find("result = compute(value_c)", hint=1) is None


@given(st.lists(st.text("ab1 \t.(-+`é😀\x1c", max_size=8), min_size=1), st.data())
def test_any_line_is_found_where_it_is(lines, data):
    index = data.draw(st.integers(0, len(lines) - 1))
    text = "\r\n".join(lines)
    found = QuoteSearch(text).find(lines[index], hint=index + 1)
    assert (found and found.start_line) == (index + 1 if lines[index].strip() else None)
    assert not found or text[found.start : found.end] == lines[index].strip()


@pytest.mark.parametrize("quote", ["rows=parse(data)", "rows = parse(handle.read())\nif not rows:"])
@pytest.mark.parametrize("filler", ["x = {}\n", "rows = parse({})\n"])
@pytest.mark.parametrize("shift", range(3))
def test_a_slip_anywhere_is_found_in_a_long_file(quote, filler, shift):
    code = QuoteSearch("".join(map(filler.format, range(200))) + "y" * shift + f"\n{quote}\n")
    for at in range(len(quote) - 1):
        if not any(map(str.isspace, quote[at : at + 2])):
            swapped = quote[:at] + quote[at + 1] + quote[at] + quote[at + 2 :]
            assert code.find(swapped).start_line == 202


@given(st.text("abcdef", min_size=16, max_size=80), st.integers(0, 2), st.data())
def test_as_many_slips_as_are_allowed_are_found_among_lines_that_share_a_part(line, shift, data):
    others = "".join(f"{line[:12]}{number}\n" for number in range(200))
    code = QuoteSearch(f"{others}{'y' * shift}\n{line}\n")
    quote = list(line)
    for _ in range(len(line) // 16):
        at = data.draw(st.integers(0, len(line) - 1))
        quote[at] = data.draw(st.sampled_from(["z", f"z{line[at]}"]))
    assert code.find("".join(quote)).start_line == 202
