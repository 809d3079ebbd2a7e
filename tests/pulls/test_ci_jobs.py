"""The Action and the GitLab job that users copy."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from tests.support.forges import NUMBER, PATH, TOKEN, GitHub
from tests.support.platforms import needs_posix
from tests.support.pull_samples import LEAK, REPORT, says
from tests.support.repository import Repository

ROOT = Path(__file__).parents[2]
ACTIONLINT = ROOT / ".tools/forges/bin/actionlint"
ACTION = yaml.safe_load((ROOT / "action.yml").read_bytes())

pytestmark = pytest.mark.slow


@pytest.mark.skipif(not ACTIONLINT.exists(), reason="actionlint is not installed")
def test_actionlint_accepts_the_workflow_and_knows_the_actions_inputs(tmp_path):
    def lint(workflow):
        Repository(tmp_path).write({".github/workflows/parley.yml": workflow})
        return subprocess.run([ACTIONLINT], cwd=tmp_path, capture_output=True, check=False)

    (tmp_path / "parley").mkdir()
    shutil.copy(ROOT / "action.yml", tmp_path / "parley")
    workflow = (ROOT / "examples/ci/github.yml").read_text()
    done = lint(workflow)
    assert done.returncode == 0, done.stdout
    assert b'"fail-at" is not defined' in lint(workflow.replace("fail-on", "fail-at")).stdout
    assert "pull_request_target" not in workflow + str(ACTION)


def test_the_review_step_posts_and_fails_the_job(forge, clone, agents, tmp_path):
    needs_posix("bash")
    forge.push({"report.py": REPORT, ".parley.toml": '[review]\nignore = ["*.py"]\n'})
    clone.git("fetch", "origin", forge.ref)
    clone.git("checkout", "FETCH_HEAD")
    agents.add("ann", says(LEAK))
    (programs := tmp_path / "parley/bin").mkdir(parents=True)
    (programs / "parley").symlink_to(Path(sys.executable).with_name("parley"))
    if isinstance(forge, GitHub):
        step = ACTION["runs"]["steps"][-1]
        given = {name: each["default"] for name, each in ACTION["inputs"].items()}
        given |= {"panel": "ann", "token": TOKEN, "number": str(NUMBER)}
        env = {
            name: given[value.split(".")[-1].rstrip(" }")] for name, value in step["env"].items()
        }
        env |= {"RUNNER_TEMP": str(tmp_path), "GITHUB_SERVER_URL": forge.public}
        script = step["run"]
    else:
        job = yaml.safe_load((ROOT / "examples/ci/gitlab.yml").read_bytes())["parley"]
        env = job["variables"] | {
            "PARLEY_PANEL": "ann",
            "PATH": f"{programs}:{os.environ['PATH']}",
            "CI_SERVER_URL": forge.public,
            "CI_MERGE_REQUEST_PROJECT_URL": f"{forge.public}/{PATH}",
            "CI_MERGE_REQUEST_IID": str(NUMBER),
        }
        script = "\n".join(job["script"])
    done = subprocess.run(
        ["bash", "-eo", "pipefail", "-c", script],
        cwd=clone.folder,
        env=os.environ | env,
        input=b"",
        capture_output=True,
        check=False,
    )
    assert (done.returncode, len(forge.threads)) == (3, 1), done.stderr
