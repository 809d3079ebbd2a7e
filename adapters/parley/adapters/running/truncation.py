"""Noticing that a model server cut a prompt to fit its context, which Ollama does silently."""

import re

from parley.adapters.base import Usage
from parley.adapters.failures import TurnError

SMALLEST_CONTEXT = 1024  # a smaller count is of the part that a server had not cached
MARGIN = 0.8

# Tokenizers split text into about these pieces first, and no token spans two of them.
_PIECE = re.compile(r"(?:[^\w\n]|_)?[^\W\d_]+|\d{1,3}| ?(?:[^\s\w]|_)+\n*|\s+")


class TruncatedPromptError(TurnError):
    """The model was given only a part of the prompt."""


def check_not_truncated(prompt: str, usage: Usage | None, *, is_exact: bool) -> None:
    """Raise if the model read fewer tokens than `prompt` must have.

    Agents differ in what they count. So unless `is_exact` says that the count is the server's own
    for one request, it must also be the size of a context, or of the half that Ollama keeps.
    """
    if not usage or not SMALLEST_CONTEXT - 8 <= usage.input_tokens < len(prompt):
        return
    read = usage.input_tokens
    fills_a_context = (read + 8) % SMALLEST_CONTEXT <= 16
    least = sum(1 for _ in _PIECE.finditer(prompt))
    if read < MARGIN * least and (is_exact or fills_a_context):
        words = f"its model read only {read:,} tokens of {len(prompt):,} characters"
        raise TruncatedPromptError(words, "prompt_too_large", abandoned=True)
