"""Where a cursor is a selection of one glyph, as in Helix, it still gets no menu."""

from tests.support.editor import editor_on, span


async def test_only_more_than_a_glyph_is_a_selection(project):
    async with editor_on(project) as editor:
        uri = editor.open("untitled:1", "ab\r\ne\u0301\n👍🏽\n\na + b\n")
        for where, offered in (
            (span(0, 0, 0, 1), False),
            (span(0, 2, 1, 0), False),
            (span(1, 0, 1, 2), False),
            (span(2, 0, 2, 4), False),
            (span(3, 0, 4, 0), False),
            (span(5, 0, 5, 0), False),
            (span(0, 0, 0, 2), True),
            (span(4, 0, 5, 0), True),
        ):
            assert bool(await editor.actions(uri, where)) == offered, where
