"""The tools for runs that outlast a call. A group that starts runs serves them too."""

from parley.core.model import Model
from parley.mcp.call import Call
from parley.mcp.tool import tool


class OfRun(Model):
    run: str


@tool(read_only=True)
async def wait_for_run(call: Call, arguments: OfRun) -> str:
    """Get a run's result. Call it again while the run is still going."""
    return await call.wait_for(arguments.run)


@tool(read_only=False)
async def cancel_run(call: Call, arguments: OfRun) -> str:
    """Stop a run, and get what had arrived."""
    if call.result(arguments.run).status == "running":
        call.session.host.cancel(arguments.run)
    return await call.wait_for(arguments.run)
