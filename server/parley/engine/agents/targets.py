"""The `agent[:model][@effort]` notation."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self, cast, get_args

from parley.adapters.base import Effort
from parley.core.errors import UsageError
from parley.engine.agents import target_plugins

EFFORTS: tuple[Effort, ...] = get_args(Effort)

# A model can come from a repository's config and goes into argv, so it must not read as a flag,
# nor mean anything to the shell that runs a Windows shim.
_TARGET = re.compile(
    r"(?P<agent>\w[\w.-]*)(?::(?P<model>\w[\w./:@+\[\]() -]*?))?(?:@(?P<effort>[A-Za-z]+))?"
)


@dataclass(frozen=True)
class Target:
    """An agent's name, with the model and the effort to run it with."""

    agent: str
    model: str | None = None
    effort: Effort | None = None

    @classmethod
    def parse(cls, text: str) -> Self:
        match = _TARGET.fullmatch(text.strip())
        if not match:
            raise UsageError(
                f"{text!r} is not a target.",
                "Write agent[:model][@effort], such as NAME or NAME:default@high.",
            )
        effort = match["effort"] and match["effort"].lower()
        if effort and effort not in EFFORTS:
            raise UsageError(f"{text!r} has an unknown effort.", f"Use {', '.join(EFFORTS)}.")
        model = None if match["model"] == "default" else match["model"]
        return cls(match["agent"], model, cast(Effort | None, effort))

    def with_model(self, model: str) -> Self:
        """A copy with another model, which may have an `@effort` of its own."""
        kind, _, name = self.agent.partition(":")
        if (name := name or self.model or "") and kind.lower() in target_plugins.kinds():
            raise UsageError(
                f"{kind}:{name} has its own model, so it cannot be given {model}.",
                "Leave the model out, or name an agent instead.",
            )
        other = self.parse(f"{self.agent}:{model}")
        return type(self)(self.agent, other.model, other.effort or self.effort)

    def __str__(self) -> str:
        model = f":{self.model}" if self.model else ""
        return f"{self.agent}{model}@{self.effort}" if self.effort else self.agent + model


def with_model(target: str | None, model: str | None) -> str | None:
    """`target` with the model that a separate option names."""
    if not model:
        return target
    if not target:
        raise UsageError(f"The model {model} is given for no agent.", "Name the agent too.")
    return str(Target.parse(target).with_model(model))


def numbered_labels(targets: Sequence[str]) -> list[str]:
    """Label the targets of a panel. One that is named again gets #2, and so on."""
    earlier = (targets[:position].count(target) for position, target in enumerate(targets))
    return [f"{t}#{n + 1}" if n else t for t, n in zip(targets, earlier, strict=True)]
