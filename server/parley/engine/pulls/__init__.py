"""Reviews a pull request, and posts the review to it.

`operation` plans the review, with `clone` to fetch the commits, `base_rules` for the settings, and
`posted_reviews` and `discussion` for what was said before. `posting` sends the result, which
`comments` writes and `markers` records for the next review.

API: `clone`, `posting`.
"""
