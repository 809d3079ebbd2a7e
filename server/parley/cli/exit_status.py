"""The exit statuses of `parley`, other than 0."""

FAILED = 1
BAD_USAGE = 2
FINDINGS_REACHED = 3  # `review --fail-on`
CANCELLED = 130
