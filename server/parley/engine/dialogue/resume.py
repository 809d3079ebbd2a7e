"""Builds the request that continues a debate or a conversation from its saved turns."""

from pathlib import Path

from parley.core.errors import UsageError
from parley.engine.results import DialogueResult, Turn
from parley.engine.storage.history import History
from parley.engine.storage.saved_requests import SavedConverseRequest, SavedDebateRequest


def resume(
    history: History, run: str, message: str | None = None, turns: int | None = None
) -> tuple[SavedDebateRequest | SavedConverseRequest, Path]:
    """Return the request, and the folder to run it in.

    `message` is what the user adds first, and `turns` is how many more turns there may be.
    """
    request = history.request(run)
    result = history.result(run)
    if not (
        isinstance(request, SavedDebateRequest | SavedConverseRequest)
        and isinstance(result, DialogueResult)
    ):
        raise UsageError(f"Run {run} is not a debate or a conversation.")
    if result.status == "running":
        raise UsageError(f"Run {run} has not finished.", "Steer it, wait for it, or cancel it.")
    from_user = [*result.pending, *([message] if message else [])]
    request.so_far = [
        *result.turns,
        *(Turn(side="human", speaker="you", text=t) for t in from_user),
    ]
    request.a, request.b = result.targets
    spoken = sum(turn.side != "human" for turn in result.turns)
    if turns or result.status == "complete":
        request.turns = spoken + (turns or type(request).model_fields["turns"].default)
    return request, Path(result.cwd)
