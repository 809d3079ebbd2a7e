"""A pull request's findings, as diagnostics on read-only copies of its files."""

import logging
import stat
from pathlib import Path

from parley.core.errors import ParleyError
from parley.core.files import read_text
from parley.engine.files.git import LINK, Git
from parley.engine.project import Project
from parley.engine.results import Finding, ReviewResult, RunResult
from parley.engine.review.findings.positions import span_of
from parley.engine.review.project_findings import ProjectFindings
from parley.lsp.editor import Editor
from parley.lsp.findings import ShownFinding, diagnostic

logger = logging.getLogger(__name__)


class PullRequestFiles:
    """Copies a pull request's files for the editor to open, and publishes their findings.

    Only a pull request's latest review has diagnostics. The copies are deleted at exit.
    """

    def __init__(self, editor: Editor) -> None:
        self._editor = editor
        self._files: dict[str, dict[str, Path]] = {}  # by run, then path
        self._shown: dict[tuple[str, str | None], ReviewResult] = {}
        self._published: set[str] = set()

    async def show(self, result: RunResult) -> dict[str, str] | None:
        """Copy the files that have findings, and return their URIs by path.

        Return None if `result` is not a review of a pull request.
        """
        if not (isinstance(result, ReviewResult) and result.pull_request):
            return None
        files = self._files.setdefault(result.run, {})
        paths = {each.path for each in (*result.findings, *result.dismissed) if each.path}
        if wanted := paths - files.keys():
            files |= await _copy(result, wanted)
        key = result.folder, result.line_of_work
        if result.started >= self._shown.get(key, result).started:
            self._shown[key] = result.model_copy(deep=True)
            self.reload()
        return {path: file.as_uri() for path, file in files.items()}

    def undismissed(self, result: ReviewResult) -> list[Finding]:
        """Return the review's findings, without those that the user has since dismissed."""
        project_findings = ProjectFindings(
            Project(Path(result.folder), self._editor.database)
        ).for_run(result)
        dropped = {finding.id for finding in project_findings.findings("dismissed")}
        return [finding for finding in result.findings if finding.id not in dropped]

    def reload(self) -> None:
        before = self._published
        self._published = set()
        for result in self._shown.values():
            try:
                self._publish(result)
            except ParleyError as error:
                logger.warning("%s", error)
        for uri in before - self._published:
            self._editor.diagnostics.publish("pull request", uri, None, [])

    def _publish(self, result: ReviewResult) -> None:
        findings = self.undismissed(result)
        for path, file in self._files[result.run].items():
            document = self._editor.new_document(file.as_uri(), read_text(file))
            shown = (
                ShownFinding(finding, span, is_changed=not finding.is_open)
                for finding in findings
                if finding.path == path
                and (span := span_of(finding))
                and span.end_line < len(document.lines)
            )
            found = [self._editor.diagnostics.as_json(diagnostic(document, each)) for each in shown]
            self._editor.diagnostics.publish("pull request", document.uri, None, found)
            self._published.add(document.uri)


async def _copy(result: ReviewResult, paths: set[str]) -> dict[str, Path]:
    """Write read-only copies of these text files as they are at the pull request's head."""
    from parley.core.paths import is_safe_path
    from parley.engine.files import copies

    assert result.pull_request
    root = Path(result.folder)
    tree = await Git(root).tree(result.pull_request.head)
    folder = copies.process_folder() / result.run / f"pull-{result.pull_request.number}"
    files = {}
    wanted = {path: tree[path] for path in paths & tree.keys() if tree[path].mode != LINK}
    async with copies.partial_revision_copy(root, wanted) as export:
        assert export
        for path in filter(is_safe_path, wanted):
            try:
                read_text(export / path)
            except ParleyError:  # it is not text
                continue
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            files[path] = (export / path).replace(folder / path)
            files[path].chmod(stat.S_IREAD)
    return files
