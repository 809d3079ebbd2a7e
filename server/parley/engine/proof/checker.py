"""Runs a test on each version of the code, and decides whether it proves the finding."""

import os
import re
import shutil
import time
from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

import anyio

from parley.core.errors import reason
from parley.core.files import replace_file
from parley.core.paths import has_no_linked_parent
from parley.core.text import split_lines
from parley.engine.compare.patches import start_repository
from parley.engine.files import copies
from parley.engine.files.copy_sync import Copy
from parley.engine.files.git import GitError
from parley.engine.proof import false_failures, variants
from parley.engine.proof.code_versions import CodeVersions
from parley.engine.proof.replies import ProofTest, UnusableTestError, is_test_path
from parley.engine.results import Finding
from parley.engine.review.findings.positions import apply_suggestion
from parley.engine.sandbox.runner import CommandOutcome, Sandbox, SandboxLimits

MAX_REPEATS = 4
REPEAT_SECONDS = 10  # a test is repeated once, and more often while that takes less than this

REVIEWED = "on the reviewed code"
BASE = "on the code before the change"
FIXED = "with the fix"
SUGGESTED = "with the suggested fix"

_ENDINGS = {
    "passed": "passes",
    "failed": "fails",
    "not_started": "could not start",
    "timed_out": "timed out",
    "out_of_memory": "used too much memory",
    "out_of_disk": "wrote too much",
    "flooded": "printed too much",
}
# A model miscounts lines, and gives little context.
_LENIENT_OPTIONS = ("--recount", "--unidiff-zero", "--ignore-whitespace", "--whitespace=nowarn")
_ONLY_TEXT = "The test inspects source text, or does not run the code in question."


@dataclass(frozen=True)
class ProofVerdict:
    """Whether one test proved its finding, and why."""

    reason: str
    is_proved: bool = False
    outcomes: dict[str, CommandOutcome] = field(default_factory=dict)  # by version, such as `BASE`


@dataclass(frozen=True)
class ProofChecker:
    """Checks the tests of one finding. Each run of a test gets a fresh copy of the code."""

    sandbox: Sandbox
    limits: SandboxLimits
    versions: CodeVersions
    finding: Finding

    async def run_now(self, test: ProofTest) -> CommandOutcome:
        """Run the test once, on the reviewed code."""
        return await self._run(test, self.versions.reviewed)

    async def verdict(self, test: ProofTest, *, is_new: bool = True) -> ProofVerdict:
        """Check that the test fails on the reviewed code, and passes on the base or with a fix.

        Unless `is_new`, its files may already exist, since the user may have added them.
        """
        outcomes: dict[str, CommandOutcome] = {}
        try:
            if is_new:
                self._check_files(test)
            await self._check_failure(test, outcomes)
            async with AsyncExitStack() as stack:
                where, passing = await self._passing_version(test, stack, outcomes)
                await self._check_is_reliable(test, passing)
        except UnusableTestError as error:
            return ProofVerdict(str(error), outcomes=outcomes)
        return ProofVerdict(f"The test fails {REVIEWED}, and passes {where}.", True, outcomes)

    def _check_files(self, test: ProofTest) -> None:
        """Raise if the test would replace a file, or only inspects source text."""
        versions = self.versions
        folders = [copy.folder for copy in (versions.reviewed, versions.base) if copy]
        for name in test.files:
            if any(os.path.lexists(folder / name) for folder in folders):
                raise UnusableTestError(f"{name} already exists, and a test's files must be new.")
            if any(map(PurePosixPath(name).is_relative_to, versions.installed.dependencies)):
                raise UnusableTestError(f"{name} would be among the installed dependencies.")
        texts = test.files.values()
        path = self.finding.path or ""
        reads_source = false_failures.reads_a_function(texts, self._source())
        if reads_source or false_failures.parses_a_file(texts, path):
            raise UnusableTestError(_ONLY_TEXT)

    async def _check_failure(self, test: ProofTest, outcomes: dict[str, CommandOutcome]) -> None:
        """Raise unless the test fails on the reviewed code, for a reason that counts."""
        outcomes[REVIEWED] = outcome = await self._run(test, self.versions.reviewed)
        if outcome.ending != "failed":
            raise UnusableTestError(f"The test {_ENDINGS[outcome.ending]} {REVIEWED}.")
        if false_failures.does_not_compile(outcome.output, test.files):
            raise UnusableTestError(f"The test itself does not compile {REVIEWED}.")
        if name := _missing_name(test, outcome):
            raise UnusableTestError(
                f"The test fails because it uses {name}, which the reviewed code lacks or has"
                " in another form. That shows no wrong behaviour."
            )
        claim = f"{self.finding.message}\n{self.finding.quote or ''}"
        if said := false_failures.sandbox_error(outcome.output, test.files.values(), claim):
            raise UnusableTestError(
                f'The test fails with "{said}". The sandbox may be the cause, and not the claim.'
            )

    async def _passing_version(
        self, test: ProofTest, stack: AsyncExitStack, outcomes: dict[str, CommandOutcome]
    ) -> tuple[str, Copy]:
        """Return the first version of the code on which the test passes, or raise.

        It tries the base, and then the code with a fix. That copy lasts as long as `stack`.
        """
        if base := self.versions.base:
            outcomes[BASE] = await self._run(test, base)
            if outcomes[BASE].ending == "passed":
                return BASE, base
        suggested = self._with_suggestion()
        if test.fix or suggested:
            opening = self._copy(self.versions.reviewed, {} if test.fix else suggested)
            fixed = await stack.enter_async_context(opening)
            if test.fix:
                await self._apply_fix(test, test.fix, fixed)
            else:
                await anyio.to_thread.run_sync(fixed.note_changes)
            where = FIXED if test.fix else SUGGESTED
            outcomes[where] = await self._run(test, fixed)
            if outcomes[where].ending == "passed":
                return where, fixed
        said = [f"{_ENDINGS[outcome.ending]} {where}" for where, outcome in outcomes.items()]
        sentences = [f"The test {', and '.join(said)}."]
        if BASE in outcomes and (name := _missing_name(test, outcomes[BASE])):
            sentences.append(f"It uses {name}, which the change added.")
        if not test.fix:
            sentences.append("It needs a fix under which it passes.")
        raise UnusableTestError(" ".join(sentences))

    async def _apply_fix(self, test: ProofTest, fix: str, copy: Copy) -> None:
        """Apply the prover's fix to a copy. Raises if the fix touches a test or makes a link."""
        folder = copy.folder
        own = [n for n in test.files if re.search(rf"(?m)^\+\+\+ (b/)?{re.escape(n)}\s", fix)]
        _refuse_tests(test, own)
        git = start_repository(folder)
        (folder / ".git/patch").write_bytes(_with_diff_headers(fix).encode())
        try:
            await git.run("apply", *_LENIENT_OPTIONS, ".git/patch")
        except GitError as error:
            said = error.cause.removeprefix("git apply failed: ").replace("error: ", "")
            raise UnusableTestError(f"The fix does not apply: {said.rstrip('.')}.") from error
        shutil.rmtree(folder / ".git")
        await anyio.to_thread.run_sync(copy.note_changes)
        changed = await self._differing(copy)
        if any((folder / name).is_symlink() for name in changed):
            raise UnusableTestError("The fix makes a symbolic link.")
        _refuse_tests(test, [name for name in changed if name != self.finding.path])
        if not any((self.versions.reviewed.folder / name).exists() for name in changed):
            raise UnusableTestError("The fix changes none of the project's files.")

    async def _check_is_reliable(self, test: ProofTest, passing: Copy) -> None:
        """Raise if the test's result depends on the code's text, or on chance."""
        reviewed = self.versions.reviewed
        began = time.monotonic()
        changed = await self._differing(passing)
        broken = variants.with_broken_start(passing.folder, changed, self.finding.path or "")
        if (await self._run(test, passing, broken)).ending == "passed":
            raise UnusableTestError(_ONLY_TEXT)
        expectations = [(reviewed, passing, "failed"), (passing, reviewed, "passed")]
        for _ in range(MAX_REPEATS):
            for copy, other, ending in expectations:
                commented = variants.with_comments(copy.folder, other.folder, changed)
                if (await self._run(test, copy, commented)).ending != ending:
                    raise UnusableTestError(
                        "The test gave another result when it was run again with only comments"
                        " added to the code. It is flaky, or it inspects source text."
                    )
            if time.monotonic() - began > REPEAT_SECONDS:
                break

    async def _run(
        self, test: ProofTest, version: Copy, changes: Mapping[str, bytes] | None = None
    ) -> CommandOutcome:
        files = {name: text.encode() for name, text in test.files.items()}
        async with self._copy(version, {**(changes or {}), **files}) as copy:
            return await self.sandbox.run(
                test.command,
                copy=copy.folder,
                root=self.versions.project.root,
                limits=self.limits,
                hidden=self.versions.hidden,
            )

    @asynccontextmanager
    async def _copy(self, version: Copy, files: Mapping[str, bytes]) -> AsyncIterator[Copy]:
        async with copies.temporary_copy(self.versions.project, version.kind) as copy:
            await anyio.to_thread.run_sync(copy.match_copy, version)
            _write_test_files(copy.folder, files)
            yield copy

    async def _differing(self, copy: Copy) -> list[str]:
        return await anyio.to_thread.run_sync(
            variants.differing_files, self.versions.reviewed, copy
        )

    def _source(self) -> str:
        file = self.versions.reviewed.folder / (self.finding.path or "")
        return file.read_bytes().decode("utf-8-sig", "replace") if file.is_file() else ""

    def _with_suggestion(self) -> dict[str, bytes]:
        """Return the finding's file with the reviewers' replacement applied, if one fits."""
        path = self.finding.path
        fixed = apply_suggestion(self.finding, split_lines(self._source()))
        return {path: fixed.encode()} if path and fixed is not None else {}


def _with_diff_headers(fix: str) -> str:
    """Add the headers that git needs in order to recount a diff's lines."""
    fix = re.sub(r"(?m)^@@(?! -\d).*", "@@ -2 +2 @@", fix.rstrip("\n") + "\n")
    if "diff --git " in fix:
        return fix
    return re.sub(r"(?m)^(?=--- .*\n\+\+\+ )", "diff \n", fix)


def _missing_name(test: ProofTest, outcome: CommandOutcome) -> str | None:
    return false_failures.missing_name(outcome.output, test.files.values(), test.command)


def _refuse_tests(test: ProofTest, changed: list[str]) -> None:
    """Raise if a fix has changed a test file."""
    for name in changed:
        if name in test.files or is_test_path(name):
            raise UnusableTestError(f"The fix changes {name}, and it may not touch a test.")


def _write_test_files(copy: Path, files: Mapping[str, bytes]) -> None:
    for name, data in files.items():
        if not has_no_linked_parent(copy, name):
            raise UnusableTestError(f"{name} lies behind a link.")
        try:
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            mode = 0o755 if data.startswith(b"#!") else 0o644
            if (copy / name).exists():
                mode = (copy / name).stat().st_mode
            replace_file(copy / name, data, mode)
        except OSError as cause:
            raise UnusableTestError(f"Cannot write {name}: {reason(cause)}.") from cause
