"""Masks the secrets in a finding before it is printed, since output often ends up in a CI log."""

from functools import cache

from parley.core.secrets import mask, secret_values
from parley.engine.results import Finding


def masked_finding(finding: Finding) -> Finding:
    """Return a copy with no secret in its code or messages. Its fix must not be applied."""
    known = secret_values()

    @cache  # its message is also that of an opinion
    def masked(text: str | None) -> str | None:
        return text and mask(text, known).text

    names = ("message", "quote", "replacement", "refuted", "dismissal")
    texts = {name: masked(getattr(finding, name)) for name in names}
    opinions = [o.model_copy(update={"message": masked(o.message)}) for o in finding.opinions]
    return finding.model_copy(update={**texts, "opinions": opinions})
