"""Checking one agent's configuration, and converting it for the others. No agent runs."""

import asyncio
from collections import Counter
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path
from posixpath import dirname
from typing import TYPE_CHECKING, Literal, NamedTuple

from pydantic import ConfigDict, Field

from parley.core.errors import UsageError
from parley.core.model import Model
from parley.engine.files import git
from parley.engine.project import refuse_own_folder, repository
from parley.engine.settings.config import PROJECT_FILE, load_settings

if TYPE_CHECKING:
    from parley.convert.conversion import Conversion
    from parley.convert.editor_support import PackInspector
    from parley.convert.layouts import Layout
    from parley.convert.privacy import PrivacyChecks

ItemStatus = Literal["carried", "adapted", "dropped"]


class CheckRequest(Model):
    """Which pack to check."""

    source: str | None = Field(None, description="The agent whose configuration is the original.")
    user: bool = Field(False, description="The user's own configuration, not the project's.")


class ConvertRequest(CheckRequest):
    """Which pack to convert, for which targets, and with which options."""

    to: list[str] = Field(
        [],
        description="The agents to write for. If empty: those in the settings, or else those in"
        " the lock file, or else all.",
    )
    remove: list[str] = Field(
        [], description="The agents to stop writing for. What Parley wrote for them is removed."
    )
    hooks: bool = Field(False, description="Convert hooks too. They run code.")
    permissions: bool = Field(False, description="Convert permissions too. They grant rights.")
    dry_run: bool = Field(False, description="Plan, with diffs, and write nothing.")


class _FromAttributes(Model):
    """A model that is filled in from an object of the lazily imported convert package."""

    model_config = ConfigDict(from_attributes=True)


class PackProblem(_FromAttributes):
    """A dead reference or an unreadable file, and where it is."""

    path: str
    line: int
    column: int
    severity: Literal["error", "warning"]
    message: str
    suggestion: str | None


class ItemNote(_FromAttributes):
    """What became of one field of an item, or of the whole item."""

    status: ItemStatus
    field: str = Field(description="Empty if it is about the whole item.")
    text: str
    warning: bool


class ItemOutcome(Model):
    """What became of one item for one target."""

    target: str
    kind: str
    name: str
    source: str
    status: ItemStatus | Literal["conflict"]
    fields: dict[str, ItemStatus]
    notes: list[ItemNote]
    outputs: list[str]


class FileChange(Model):
    """A file that the conversion writes or removes."""

    path: str
    action: Literal["create", "update", "adopt", "remove"]
    diff: str | None = Field(description="Only in a dry run.")


class FileConflict(_FromAttributes):
    """A file that is left as it is, because writing it is not safe."""

    path: str
    reason: str


class CheckResult(Model):
    """What a pack holds, and its problems."""

    root: str = Field(description="The folder that paths start from.")
    source: str
    found: dict[str, int] = Field(description="How many items of each kind the pack has.")
    problems: list[PackProblem]

    @property
    def failed(self) -> bool:
        return any(problem.severity == "error" for problem in self.problems)


class ConvertResult(CheckResult):
    """The changes of a conversion, and what became of each item."""

    targets: list[str]
    written: bool = Field(description="False if the changes are only planned.")
    changes: list[FileChange]
    unchanged: int
    conflicts: list[FileConflict]
    items: list[ItemOutcome]
    plan: str = Field(description="The same for two results only if their changes are.")
    unsaved: list[str] = Field(description="Sources whose changes in the editor are left out.")

    @property
    def failed(self) -> bool:
        return super().failed or bool(self.conflicts)


class TargetChoices(NamedTuple):
    """The targets that the user can be asked to choose from."""

    titles: dict[str, str]  # by name
    suggested: list[str]
    is_settled: bool  # the settings or an earlier run chose them. If not, they are those installed


def target_choices(request: CheckRequest, folder: Path) -> TargetChoices:
    """List the possible targets, and suggest the saved ones or else the installed ones."""
    from parley.adapters.discovery import search_path
    from parley.adapters.hosts.known_hosts import hosts

    conversion = _open_conversion(request, folder)
    conversion.require_pack()
    titles = {target.name: target.spec.title for target in conversion.targets([])}
    if names := _configured_targets(conversion) or conversion.earlier_targets():
        return TargetChoices(titles, [target.name for target in conversion.targets(names)], True)
    folders = search_path(load_settings(conversion.tree.root).agent_path)
    installed = {host.name for host in hosts() if host.is_installed(folders)}
    return TargetChoices(titles, [name for name in titles if name in installed], False)


def open_to_edit(root: Path, source: str, buffers: Mapping[Path, str]) -> "PackInspector":
    """Read a pack as the editor has it, with `buffers` in place of their files."""
    from parley.convert.editor_support import PackInspector

    request = CheckRequest(source=source, user=root == Path.home().resolve())
    return PackInspector(_open_conversion(request, root, _buffers_in(root, buffers)))


def check(request: CheckRequest, folder: Path) -> CheckResult:
    """Find the dead references and unreadable files of the pack in `folder`."""
    return _check_result(_open_conversion(request, folder))


def convert(
    request: ConvertRequest,
    folder: Path,
    *,
    diffs: bool = True,
    agreed: str | None = None,
    buffers: Mapping[Path, str] | None = None,
) -> ConvertResult:
    """Convert the pack in `folder`, as it is saved. `buffers` only show what is unsaved.

    If `agreed` is a plan's fingerprint and this plan differs, nothing is written.
    """
    conversion = _open_conversion(request, folder)
    targets = _choose_targets(conversion, request)
    checked = _check_result(conversion)
    plan, reports = conversion.plan(
        targets, with_hooks=request.hooks, with_permissions=request.permissions
    )
    fingerprint = plan.fingerprint()
    writes = not request.dry_run and agreed in (None, fingerprint)
    if writes:
        plan.apply()
    refused = {(conflict.path, conflict.part) for conflict in plan.conflicts}
    items = []
    for report in reports:
        status, fields = report.final_status()
        places = ((output.path, part) for output in report.outputs for part in ("", output.part))
        has_conflict = not refused.isdisjoint(places)
        outcome = {
            "target": report.target.name,
            "kind": report.item.kind,
            "name": report.item.name,
            "source": report.item.path,
            "status": "conflict" if has_conflict else status,
            "fields": fields,
            "notes": report.notes,
            "outputs": list(dict.fromkeys(output.path for output in report.outputs)),
        }
        items.append(ItemOutcome.model_validate(outcome))
    with_diffs = diffs and not writes
    return ConvertResult(
        **dict(checked),
        targets=[target.name for target in targets],
        written=writes,
        changes=[
            FileChange(path=c.path, action=c.action, diff=c.diff() if with_diffs else None)
            for c in plan.changes
        ],
        unchanged=plan.unchanged,
        conflicts=list(map(FileConflict.model_validate, plan.conflicts)),
        items=items,
        plan=fingerprint,
        unsaved=conversion.unsaved(_buffers_in(conversion.tree.root, buffers or {})),
    )


def _choose_targets(conversion: "Conversion", request: ConvertRequest) -> list["Layout"]:
    configured = _configured_targets(conversion)
    if not request.remove:
        return conversion.choose_targets(request.to or configured)
    for target in conversion.targets(request.remove):
        if configured and target in conversion.targets(configured):
            raise UsageError(
                f"Your settings convert for {target.name}, so its files would come back.",
                "Take it out of `to` under [convert] first.",
            )
    return conversion.remove_targets(request.remove, request.to or configured)


def _configured_targets(conversion: "Conversion") -> list[str]:
    return load_settings(conversion.tree.root).convert.to


def _buffers_in(root: Path, buffers: Mapping[Path, str]) -> dict[str, str]:
    """The buffers that are inside `root`, by their paths from it."""
    inside = {file: text for file, text in buffers.items() if file.is_relative_to(root)}
    return {file.relative_to(root).as_posix(): text for file, text in inside.items()}


def _open_conversion(
    request: CheckRequest, folder: Path, buffers: Mapping[str, str] | None = None
) -> "Conversion":
    from parley.convert.conversion import Conversion

    root = _find_root(request, folder)
    settings = load_settings(root).convert
    source = request.source or settings.source
    return Conversion(
        root,
        source,
        user=request.user,
        external=settings.external,
        buffers=buffers,
        privacy=None if request.user else _privacy(root),
    )


def _privacy(root: Path) -> "PrivacyChecks":
    """The checks for a project's private files, from git and from its settings."""
    from parley.convert.privacy import PrivacyChecks

    top = repository(root) or root

    def ignored(paths: Sequence[str]) -> set[str]:
        names = {(root.relative_to(top) / path).as_posix(): path for path in paths}
        with ThreadPoolExecutor(1) as thread:  # the caller may be in an event loop of its own
            found = thread.submit(asyncio.run, git.ignored(top, list(names))).result()
        return {names[name] for name in found}

    @cache
    def allowed(folder: str) -> set[str] | None:
        if folder and not (root / folder / PROJECT_FILE).is_file():
            return allowed(dirname(folder)) if folder != dirname(folder) else None
        names = load_settings(root / folder).allowed_agents
        return None if names is None else set(names)

    def is_restricted(path: str, used_by: str) -> bool:
        theirs = allowed(dirname(path))
        ours = allowed(dirname(used_by))
        return theirs is not None and (ours is None or not ours <= theirs)

    return PrivacyChecks(ignored, is_restricted)


def _check_result(conversion: "Conversion") -> CheckResult:
    conversion.require_pack()
    return CheckResult(
        root=str(conversion.tree.root),
        source=conversion.pack.source.name,
        found=Counter(item.kind for item in conversion.pack.items),
        problems=list(map(PackProblem.model_validate, conversion.problems())),
    )


def _find_root(request: CheckRequest, folder: Path) -> Path:
    home = Path.home().resolve()
    if not folder.is_dir():
        raise UsageError(f"{folder} is not a folder.")
    if folder.resolve() == home and not request.user:
        raise UsageError("This is your home folder, not a project.", "Use --global.")
    if not request.user:
        refuse_own_folder(folder)
    return home if request.user else folder.resolve()
