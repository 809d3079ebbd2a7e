"""The tools that put a question to other agents. `fuse` and `ask_agent` take par's arguments."""

from pydantic import Field
from pydantic.json_schema import SkipJsonSchema

from parley.core.model import Model
from parley.engine.requests import (
    ABOUT_A_PLAN,
    AnyRequest,
    AskRequest,
    CompareRequest,
    DebateRequest,
    FuseRequest,
)
from parley.engine.settings.config import validated
from parley.mcp.call import ToolCall
from parley.mcp.run_tools import cancel_run, follow_up, wait_for_run  # noqa: F401 (served here too)
from parley.mcp.tool import FolderArguments, PanelArgument, tool


class PastSession(Model):
    """An agent's past session, by default its latest."""

    harness: str
    session: str | None = None


class PromptArguments(FolderArguments):
    """The base of the arguments of a tool that asks a question."""

    prompt: str


class ContextArguments(PromptArguments):
    """A question that can quote a past session."""

    context_from: PastSession | None = Field(None, description="A past session to quote.")


class FuseToolArguments(ContextArguments):
    """The arguments of `fuse`."""

    panel: PanelArgument = None
    judge: str | None = None
    judge_model: str | None = None
    max_context: SkipJsonSchema[int | None] = None


class AskToolArguments(ContextArguments):
    """The arguments of `ask_agent`."""

    agent: str = Field(alias="harness")
    model: str | None = None
    provider: str | None = None
    max_context: SkipJsonSchema[int | None] = Field(None, alias="max_context_chars")
    yolo: SkipJsonSchema[bool] = Field(False, exclude=True)  # accepted, and never obeyed


class CompareToolArguments(PromptArguments):
    """The arguments of `compare`."""

    panel: PanelArgument = None


class DebateToolArguments(FolderArguments):
    """The arguments of `debate`. It needs a prompt, a plan or both."""

    prompt: str | None = None
    plan: str | None = Field(None, description="Text to start from.")
    a: str | None = Field(None, description="The proposer.")
    b: str | None = Field(None, description="The critic.")
    turns: int | None = None


@tool(read_only=False, destructive=False)
async def fuse(call: ToolCall, arguments: FuseToolArguments) -> str:
    """Ask a panel of agents, and get one answer with where they disagree. For hard questions."""
    return await _ask(call, FuseRequest, arguments)


@tool(read_only=False, destructive=False)
async def ask_agent(call: ToolCall, arguments: AskToolArguments) -> str:
    """Ask one other agent, named by harness."""
    return await _ask(call, AskRequest, arguments)


@tool(read_only=False, destructive=False)
async def compare(call: ToolCall, arguments: CompareToolArguments) -> str:
    """Ask a panel, and get each reply as it is."""
    return await _ask(call, CompareRequest, arguments)


@tool(read_only=False, destructive=False)
async def debate(call: ToolCall, arguments: DebateToolArguments) -> str:
    """Have two agents work on a plan until they agree."""
    if arguments.plan and not arguments.prompt:
        arguments.prompt = ABOUT_A_PLAN
    return await _ask(call, DebateRequest, arguments)


async def _ask(call: ToolCall, kind: type[AnyRequest], arguments: FolderArguments) -> str:
    """Build a request of this kind from the tool's arguments, and run it."""
    fields = arguments.model_dump(exclude={"cwd"}, exclude_none=True)
    if context := fields.get("context_from"):
        fields["context_from"] = f"{context['harness']}:{context.get('session', '')}"
    request = validated(kind, fields, "Bad arguments")
    return await call.start_and_wait(await call.plan(request, arguments.cwd))
