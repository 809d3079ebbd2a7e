"""Runs the proofs and the user's check on a patch. A fixer cannot pass them by editing tests."""

from collections.abc import Collection, Sequence
from contextlib import AsyncExitStack

from parley.core.errors import ParleyError
from parley.engine.agents.roster import Panelist
from parley.engine.compare.checks import check_patch
from parley.engine.compare.patches import paths_in
from parley.engine.compare.worktrees import Worktrees
from parley.engine.proof.checker import ProofChecker
from parley.engine.proof.code_versions import copy_patched
from parley.engine.proof.replies import ProofTest, UnusableTestError, is_test_path
from parley.engine.results import Check, Finding, Patch, RunResult
from parley.engine.run import Run
from parley.engine.sandbox.runner import CommandOutcome, SandboxLimits
from parley.engine.sandbox.self_test import working_sandbox

WITH_OLD_TESTS = "(This ran without the patch's changes to tests.)"


def changed_tests(patch: Patch, with_findings: Collection[str | None]) -> list[str]:
    """Return the test files that the patch touches, except those that have a finding."""
    return [name for name in paths_in(patch) if is_test_path(name) and name not in with_findings]


def shortened_tests(patch: Patch, tests: Collection[str]) -> list[str]:
    """Return those of `tests` that the patch renames, or removes lines from."""
    return [
        name
        for file in patch.files
        if (name := file.renamed_from or file.path) in tests
        and (file.renamed_from or (file.lines and file.lines[1]))
    ]


async def run_proofs(
    run: Run[RunResult],
    worktrees: Worktrees,
    fixer: Panelist,
    patch: Patch,
    tests: Collection[str],
    findings: Sequence[Finding],
) -> dict[str, CommandOutcome]:
    """Run each finding's proof on the patched code, with the patch's changes to `tests` undone."""
    proofs = [(each, each.proof) for each in findings if each.proof and each.proof.has_test]
    if not proofs:
        return {}
    sandbox = await working_sandbox()
    limits = SandboxLimits.with_timeout(run.timeout)
    outcomes = {}
    async with worktrees.patched(patch, without=tests) as copy, AsyncExitStack() as stack:
        versions = await copy_patched(run.project, fixer.agent, copy, stack)
        for finding, proof in proofs:
            checker = ProofChecker(sandbox, limits, versions, finding)
            try:
                outcomes[finding.id] = await checker.run_now(ProofTest(proof.files, proof.command))
            except UnusableTestError as error:
                raise ParleyError(str(error)) from error
    return outcomes


async def run_check(
    run: Run[RunResult], worktrees: Worktrees, line: str, patch: Patch, tests: Collection[str]
) -> Check:
    """Run the user's check. A patch that changes `tests` must pass with and without that change."""
    check = await check_patch(run, worktrees, line, patch)
    if tests and check.status == "passed":
        check = await check_patch(run, worktrees, line, patch, without=tests)
        if check.status != "passed":
            check.output = f"{check.output.rstrip()}\n{WITH_OLD_TESTS}\n"
    return check
