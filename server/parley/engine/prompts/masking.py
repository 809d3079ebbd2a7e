"""Masks the secrets in a prompt, and withholds the parts that an agent may not read."""

import hashlib
from collections.abc import Callable
from functools import lru_cache

from parley.core.secrets import MARK, find_secrets, hide, line_by_line, secret_values

MASK_NOTE = (
    f"Parley has put {MARK} in place of each secret above. The real value is unchanged in its"
    f" file. Keep {MARK} when you quote such a line, and never write it into a file."
)


class RestrictedTexts:
    """The parts of a run's prompts that only some agents may read."""

    def __init__(self) -> None:
        self._restricted: dict[str, tuple[str, Callable[[str], bool]]] = {}

    def add(self, text: str, may_read: Callable[[str], bool]) -> str:
        """Register `text`, and return the placeholder that stands for it in a prompt.

        `may_read` takes an agent's name. A prompt that skips `for_agent` reveals nothing.
        """
        placeholder = f"(withheld: {hashlib.sha256(ascii(text).encode()).hexdigest()[:16]})"
        self._restricted[placeholder] = (text, may_read)
        return placeholder

    def for_agent(self, agent: str, prompt: str) -> str:
        """Replace each placeholder with its text, or with nothing if `agent` may not read it."""
        for placeholder, (text, may_read) in self._restricted.items():
            prompt = prompt.replace(placeholder, text if may_read(agent) else "")
        return prompt


def masked_prompt(prompt: str) -> str:
    """Mask the secrets in `prompt`. The number of lines does not change."""
    return _mask_with_note(prompt, tuple(secret_values()))


@lru_cache(8)  # every panelist is sent the same prompt
def _mask_with_note(prompt: str, known: tuple[str, ...]) -> str:
    secrets = line_by_line(prompt, find_secrets(prompt, known))
    return f"{hide(prompt, secrets)}\n\n{MASK_NOTE}" if secrets else prompt
