"""What is slow to load stays off the paths on which people wait."""

import subprocess
import sys

import pytest

HELP = "from parley.cli.main import build_app; build_app()(['--help'], standalone_mode=False)"
SESSIONS = "parley.engine.sessions.catalog"


@pytest.mark.parametrize(
    ("program", "unwanted"),
    [
        (HELP, {"asyncio", "pydantic", "rich"}),
        (
            "import parley.cli.execution, parley.engine.questions.fuse",
            {"rich", "parley.engine.files.copies", SESSIONS},
        ),
        ("import parley.cli.execution, parley.engine.review.operation", {"rich", SESSIONS}),
        (
            "import parley.cli.findings, parley.cli.output, parley.engine.review.project_findings",
            {"parley.adapters.registry", "parley.engine.run"},
        ),
        (
            "import parley.lsp.server",
            {"typer", "parley.hub", "parley.crew", "filelock"},
        ),
    ],
    ids=["help", "fuse", "review", "findings", "lsp"],
)
def test_what_is_not_needed_is_not_loaded(program, unwanted):
    listing = f"{program}; import sys; print(*sys.modules, file=sys.stderr)"
    done = subprocess.run(
        [sys.executable, "-c", listing], capture_output=True, text=True, check=True
    )
    assert unwanted.intersection(done.stderr.split()) == set()
