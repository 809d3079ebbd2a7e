"""The tools for a run that was started earlier. Each group that starts runs serves them."""

from parley.core.errors import UsageError
from parley.core.model import Model
from parley.engine import follow_up as follow_ups
from parley.engine.results import Answered, CompareResult, ReviewResult
from parley.mcp.call import ToolCall
from parley.mcp.guards import check_sendable
from parley.mcp.tool import tool


class RunToolArguments(Model):
    """The id of a run."""

    run: str


@tool(read_only=True)
async def wait_for_run(call: ToolCall, arguments: RunToolArguments) -> str:
    """Get a run's result. Call it again while the run is still going."""
    return await call.wait_for(arguments.run)


@tool(read_only=False)
async def cancel_run(call: ToolCall, arguments: RunToolArguments) -> str:
    """Stop a run, and get what had arrived."""
    if call.result(arguments.run).status == "running":
        call.session.host.cancel(arguments.run)
    return await call.wait_for(arguments.run)


class FollowUpToolArguments(RunToolArguments):
    """A run, and a further question for its agents."""

    prompt: str


@tool(read_only=False, destructive=False)
async def follow_up(call: ToolCall, arguments: FollowUpToolArguments) -> str:
    """Ask those who answered in a run for more."""
    result = call.result(arguments.run)
    only_replies = isinstance(result, CompareResult) and not result.write
    if not (only_replies or isinstance(result, Answered | ReviewResult)):
        raise UsageError(f"Run {result.run} edits or runs code.", "Only the user can follow it up.")
    request, folder = follow_ups.follow_up(call.session.host.history, result.run, arguments.prompt)
    if result.run not in call.session.started and (shown := getattr(request, "selection", None)):
        await check_sendable(call.open_project(str(folder)), [shown.path])
    return await call.start_and_wait(await call.plan(request, str(folder)))
