import pytest
from hypothesis import given
from hypothesis import strategies as st

from parley.core.errors import UsageError
from parley.engine.review.prompting.batches import (
    BATCH_CHARACTERS,
    MAX_BATCHES,
    first_paths,
    split_into_batches,
)
from parley.engine.review.scope.files import ReviewFile, changed_spans, merge_ranges

NUMBERED = "".join(f"line {number}\n" for number in range(1, 101))


def pieces(before, text, spans=None):
    review_file = ReviewFile("a.py", text, spans or changed_spans(before, text), before)
    return [excerpt for batch in split_into_batches([review_file]) for excerpt in batch]


@pytest.mark.parametrize(
    ("before", "text", "want"),
    [
        ("a\nb\nc\n", "a\nB\nc\nd\n", ((2, 2), (4, 4))),
        ("a\nb\nc\n", "a\nc\n", ((2, 2),)),
        ("a\nb\nc\n", "a\nb\n", ((2, 2),)),
        ("a\nb\n", "a\r\nb", ()),
        ("", "a\nb\n", ((1, 2),)),
        ("a\n", "", ()),
    ],
)
def test_changed_spans(before, text, want):
    assert changed_spans(before, text) == want


def test_a_hunk_has_the_removed_lines_and_a_dozen_on_each_side():
    (excerpt,) = pieces(NUMBERED, NUMBERED.replace("line 50\n", "fifty\n"))
    assert excerpt.shown.startswith("Lines 38-62, as a diff under review:\n\n```diff\n line 38\n")
    assert " line 49\n-line 50\n+fifty\n line 51\n" in excerpt.shown


def test_only_the_changes_that_touch_the_spans_are_shown():
    text = NUMBERED.replace("line 50\n", "fifty\n").replace("line 52\n", "fifty-two\n")
    (excerpt,) = pieces(NUMBERED, text.replace("line 90\n", "ninety\n"), ((50, 50),))
    assert "+fifty\n line 51\n fifty-two\n" in excerpt.shown
    assert excerpt.spans == ((50, 50),)


def test_a_hunk_too_large_for_a_prompt_is_split_and_loses_nothing():
    old, new = ([f"{word}_{number} = {number}" for number in range(9000)] for word in "ab")
    found = pieces("\n".join(old), "\n".join(new))
    shown = {line for excerpt in found for line in excerpt.shown.splitlines()}
    assert shown >= {f"-{line}" for line in old} | {f"+{line}" for line in new}
    assert max(len(excerpt.shown) for excerpt in found) <= BATCH_CHARACTERS


texts = st.lists(st.sampled_from(["a\n", "b\n", "c\r\n", "x\n" * 30]), min_size=1).map("".join)


@given(texts, texts)
def test_the_pieces_add_up_to_what_changed(before, text):
    shown = merge_ranges([span for excerpt in pieces(before, text) for span in excerpt.spans])
    assert shown == changed_spans(before, text)


def test_too_many_prompts_are_refused():
    with pytest.raises(UsageError, match="limit of 200 prompts"):
        split_into_batches(
            [sized(f"{n}.py", BATCH_CHARACTERS // 2) for n in range(MAX_BATCHES + 1)]
        )


def sized(path, size):
    return ReviewFile(path, "x" * size, ((1, 1),))


def paths(batches):
    return [[excerpt.file.path for excerpt in batch] for batch in batches]


@pytest.mark.parametrize(
    ("source", "test"),
    [
        ("app/cart.py", "tests/test_cart.py"),
        ("app/cart/__init__.py", "tests/test_cart.py"),
        ("app/cart.go", "zoo/cart_test.go"),
        ("app/shopping-cart.tsx", "web/__tests__/ShoppingCart.test.tsx"),
        ("app/main/Cart.java", "src/test/CartTest.java"),
        ("app/cart.rb", "spec/cart_spec.rb"),
        ("app/cart.rs", "tests/cart.rs"),
    ],
)
def test_a_file_stays_with_its_test(source, test):
    names = [source, *(f"lib/{number}.py" for number in range(6)), "other/cart.md", test]
    batches = paths(split_into_batches([sized(name, 30_000) for name in names]))
    assert len(batches) == 3
    assert any(source in batch and test in batch for batch in batches)


def test_parts_are_even():
    batches = split_into_batches([sized(f"{number:02}.py", 9_000) for number in range(34)])
    assert [len(batch) for batch in batches] == [9, 9, 8, 8]


@given(st.lists(st.integers(1, 60), min_size=1, max_size=14), st.randoms())
def test_a_retry_finds_the_parts_that_are_left(sizes, random):
    names = [
        f"{'tests/test_' if n % 3 else 'src/'}{n // 3}{n % 3 // 2 * '.spec'}.py" for n in range(14)
    ]
    review_files = sorted(map(sized, names, [size * 1000 for size in sizes]), key=lambda s: s.path)
    batches = split_into_batches(review_files)
    lengths = [
        sum(len(excerpt.shown + excerpt.file.path) for excerpt in batch) for batch in batches
    ]
    assert lengths == sorted(lengths, reverse=True)
    assert lengths[0] <= BATCH_CHARACTERS
    left = [batch for batch in paths(batches) if random.random() < 0.6]
    rest = [
        review_file
        for review_file in review_files
        if any(review_file.path in batch for batch in left)
    ]
    assert sorted(paths(split_into_batches(rest, first_paths(batches)))) == sorted(left)


LONG = "".join(f"{number}," for number in range(50_000)) + "\n"


@pytest.mark.parametrize("before", [None, "", "short\n", LONG.replace(",", ";")], ids=range(4))
def test_a_line_too_long_for_a_prompt_is_cut_and_loses_nothing(before):
    found = pieces(before, LONG, ((1, 1),))
    assert max(len(excerpt.shown) for excerpt in found) <= BATCH_CHARACTERS
    assert sum(excerpt.shown.count(",") for excerpt in found) >= LONG.count(",")


def test_what_a_change_left_alone_of_a_long_line_is_cut_short():
    (excerpt,) = pieces(LONG + LONG, LONG + LONG.replace(",25000,", ",wrong,"))
    assert ",24999,25000,25001," in excerpt.shown
    assert ",24999,wrong,25001," in excerpt.shown
    assert len(excerpt.shown) < 10_000
