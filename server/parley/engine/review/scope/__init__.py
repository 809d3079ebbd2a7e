"""Step 1: finds what to review, and reads it.

`loader` turns a request into the `ReviewInput` of `files`. It reads a change through
`change_readers` and `diff_parser`, and skips what `exclusions` or `file_text` refuse. `notebooks`
shows a notebook as the text of its cells.
"""
