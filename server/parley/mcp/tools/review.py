"""The tools that run a review, and list and resolve its findings."""

from functools import cache
from pathlib import Path
from typing import Literal

from pydantic import Field, field_validator

from parley.core.errors import UsageError
from parley.core.text import count
from parley.engine.project import Project
from parley.engine.requests import ReviewRequest, Selection
from parley.engine.results import Finding
from parley.engine.review.output.gate import large_review_warning
from parley.engine.review.project_findings import ProjectFindings
from parley.mcp.call import ToolCall
from parley.mcp.guards import allows_caller, check_pull_request, check_sendable
from parley.mcp.replies import describe_findings, quoted
from parley.mcp.run_tools import cancel_run, follow_up, wait_for_run  # noqa: F401 (served here too)
from parley.mcp.tool import FolderArguments, PanelArgument, tool


class ReviewToolArguments(FolderArguments):
    """The arguments of `review`."""

    paths: list[str] = []
    scope: Literal["uncommitted", "staged", "branch", "commit"] | None = None
    base: str | None = Field(None, description="For branch.")
    commit: str | None = None
    pr: str | None = Field(None, coerce_numbers_to_str=True)
    intent: str | None = None
    focus: str | None = None
    panel: PanelArgument = None
    verify: bool = Field(False, description="Try to refute lone findings.")
    fresh: bool = Field(False, description="Ignore earlier reviews.")


class ResolveToolArguments(FolderArguments):
    """The arguments of `resolve_finding`."""

    id: str
    reason: str

    @field_validator("reason")
    @classmethod
    def _is_not_blank(cls, reason: str) -> str:
        if not reason.strip():
            raise ValueError("say why the finding needs no change")
        return reason


@tool(read_only=False, destructive=False)
async def review(call: ToolCall, arguments: ReviewToolArguments) -> str:
    """Have a panel review paths, a PR or a change, by default the uncommitted one."""
    project = call.open_project(arguments.cwd)
    await check_sendable(project, arguments.paths)
    if arguments.pr is not None:
        await check_pull_request(project, arguments.pr)
    request = ReviewRequest(
        selections=[Selection(path=str(project.folder / path)) for path in arguments.paths],
        author=call.caller(project),
        **arguments.model_dump(exclude={"paths", "cwd"}),
    )
    run = await call.plan(request, arguments.cwd)
    if warning := large_review_warning(run):
        raise UsageError(warning, "Name fewer paths, or have the user run `parley review`.")
    return await call.start_and_wait(run)


@tool(read_only=True)
async def list_findings(call: ToolCall, arguments: FolderArguments) -> str:
    """The open review findings of this branch."""
    findings = await _visible_findings(call, call.open_project(arguments.cwd))
    heading = f"{count(len(findings), 'open finding')}."
    return f"{heading}\n\n{quoted(describe_findings(findings))}" if findings else heading


@tool(read_only=False)
async def resolve_finding(call: ToolCall, arguments: ResolveToolArguments) -> str:
    """Close a finding that needs no change, saying why."""
    project = call.open_project(arguments.cwd)
    if arguments.id not in (finding.id for finding in await _visible_findings(call, project)):
        raise UsageError(f"There is no open finding {arguments.id!r}.", "Call list_findings.")
    # Later reviewers are told the reason, and must not take it for the user's own.
    ProjectFindings(project).dismiss(arguments.id, f"An agent said: {arguments.reason}")
    return f"Resolved. `parley findings restore {arguments.id}` reopens it."


async def _visible_findings(call: ToolCall, project: Project) -> list[Finding]:
    """Return the open findings, without those of nested projects that exclude the caller."""

    @cache
    def is_admitted(folder: Path) -> bool:
        return allows_caller(Project(folder, project.database), call.session.folder)

    findings = (await ProjectFindings.of(project)).findings()
    return [f for f in findings if f.path and is_admitted(Path(project.key(f.path)).parent)]
