"""What happens to a prompt on its way to an agent. `Reply.read` masks every one that is sent."""

import hashlib
from collections.abc import Callable
from functools import lru_cache

from parley.core.secrets import MARK, find_secrets, hide, line_by_line, secret_values

MASK_NOTE = (
    f"Parley has put {MARK} in place of each secret above. The real value is unchanged in its"
    f" file. Keep {MARK} when you quote such a line, and never write it into a file."
)


class RestrictedTexts:
    """The parts of a run's prompts that only some agents get. A prompt is written once, for all."""

    def __init__(self) -> None:
        self._restricted: dict[str, tuple[str, Callable[[str], bool]]] = {}

    def add(self, text: str, may_read: Callable[[str], bool]) -> str:
        """What to put in a prompt for `text`, which only some agents, by name, `may_read`.

        It is a placeholder, so a prompt that skips `for_agent` gives nothing away.
        """
        placeholder = f"(withheld: {hashlib.sha256(ascii(text).encode()).hexdigest()[:16]})"
        self._restricted[placeholder] = (text, may_read)
        return placeholder

    def for_agent(self, agent: str, prompt: str) -> str:
        """`prompt` with those of the texts that the agent of this name may read."""
        for placeholder, (text, may_read) in self._restricted.items():
            prompt = prompt.replace(placeholder, text if may_read(agent) else "")
        return prompt


def masked_prompt(prompt: str) -> str:
    """`prompt` without its secrets. Its lines stay as many, so that their numbers still hold."""
    return _masked(prompt, tuple(secret_values()))


@lru_cache(8)  # each seat of a panel is sent the same
def _masked(prompt: str, known: tuple[str, ...]) -> str:
    secrets = line_by_line(prompt, find_secrets(prompt, known))
    return f"{hide(prompt, secrets)}\n\n{MASK_NOTE}" if secrets else prompt
