"""Where a token comes from, and where it may go."""

import os
import subprocess
from pathlib import Path

import pytest

from parley.adapters.forges.connection import connect, locate
from parley.api import ParleyError
from tests.support.forges import NUMBER, PATH, TOKEN, Fault, GitHub
from tests.support.pull_samples import LEAK, REPORT, on_github, says

TOOLS = Path(__file__).parents[2] / ".tools/forges/bin"
TOKENS = {"GITHUB_TOKEN": "public", "GH_ENTERPRISE_TOKEN": "private", "GITLAB_TOKEN": "lab"}
ACTIONS = {
    "GITHUB_API_URL": "https://git.example/api/v3",
    "GITHUB_SERVER_URL": "https://git.example",
}


@pytest.mark.parametrize(
    ("named", "env", "api", "token"),
    [
        ("git@github.com:a/b.git", {}, "https://api.github.com", "public"),
        ("ssh://git@ssh.github.com:443/a/b", {}, "https://api.github.com", "public"),
        ("https://me:pw@github.com/a/b/", {"GH_TOKEN": "first"}, "https://api.github.com", "first"),
        (
            "git@git.example:a/b",
            {"GH_HOST": "git.example"},
            "https://git.example/api/v3",
            "private",
        ),
        ("https://git.example/a/b", ACTIONS, "https://git.example/api/v3", "public"),
        ("https://github.com/a/b/pull/1/files#x", ACTIONS, "https://api.github.com", ""),
        ("http://github.example/a/b/pull/1", {}, "https://github.example/api/v3", ""),
        ("https://acme.ghe.com/a/b", {}, "https://api.acme.ghe.com", ""),
        ("https://a.ghe.com/a/b", {"GH_HOST": "a.ghe.com"}, "https://api.a.ghe.com", "public"),
        (
            "git@git.example:a/b",
            {"GH_HOST": "git.example", "GH_TOKEN": "public", "GH_ENTERPRISE_TOKEN": ""},
            "https://git.example/api/v3",
            "",
        ),
        (
            "git@github.com:a/b",
            {"GITHUB_API_URL": "https://api.github.com", "GITHUB_TOKEN": ""},
            "https://api.github.com",
            "",
        ),
        ("git@gitlab.com:a/b/c.git", {}, "https://gitlab.com/api/v4", "lab"),
        ("https://lab.example/a/b/-/merge_requests/1", {}, "https://lab.example/api/v4", ""),
        (
            "git@lab.example:a/b",
            {"GITLAB_HOST": "lab.example"},
            "https://lab.example/api/v4",
            "lab",
        ),
        ("git@gitlab.com:a/b", {"GITLAB_HOST": "lab.example"}, "https://gitlab.com/api/v4", ""),
    ],
)
async def test_a_token_is_for_one_site(monkeypatch, named, env, api, token):
    """No request is made."""
    monkeypatch.setattr("parley.adapters.forges.connection.find_program", lambda *_: None)
    for name, value in (TOKENS | env).items():
        monkeypatch.setenv(name, value)
    is_url = "/1" in named
    address = locate(named if is_url else "1", {} if is_url else {"origin": [named]})
    async with connect(address, bool) as forge:
        assert (forge.api.access.url, forge.api.access.token) == (api, token)
        assert "pw" not in forge.url(1)


async def test_gitlab_in_a_folder_of_its_site(monkeypatch):
    monkeypatch.setenv("CI_API_V4_URL", "https://lab.example/git/api/v4")
    monkeypatch.setenv("GITLAB_TOKEN", "lab")
    url = "https://lab.example/git/a/b/-/merge_requests/1"
    async with connect(locate(url, {}), bool) as forge:
        assert (forge.repository.path, forge.url(1)) == ("a/b", url)


@on_github
def test_no_link_or_redirect_takes_the_token_elsewhere(forge, other, client, agents):
    forge.push({"report.py": REPORT})
    agents.add("ann", says())
    link = {"Link": f'<{other.site}/anything?page=2>; rel="next"'}
    forge.faults.append(Fault("GET .*/reviews", (200, [], link)))
    client.review(pr=NUMBER, panel="ann")
    forge.faults.append(Fault("GET", (301, {}, {"Location": f"{other.site}/repos/{PATH}/pulls"})))
    with pytest.raises(ParleyError, match="301"):
        client.pull_requests()
    assert not other.requests


@on_github
def test_enterprise_and_a_renamed_repository(forge, clone, client, agents, monkeypatch):
    forge.prefix = "/api/v3"
    monkeypatch.setenv("GITHUB_API_URL", forge.env["GITHUB_API_URL"])
    forge.push({"report.py": REPORT})
    agents.add("ann", says(LEAK))
    forge.faults.append(Fault("GET", (301, {}, {"Location": f"/api/v3/repos/{PATH}/pulls/7"})))
    assert client.post(client.review(pr=NUMBER, panel="ann")).inline == 1
    assert ("POST", "/api/graphql") in [request[:2] for request in forge.requests]


def test_a_refused_token_is_not_repeated(forge, client, monkeypatch):
    for name in ("GITHUB_TOKEN", "GITLAB_TOKEN"):
        monkeypatch.setenv(name, "wrong")
    with pytest.raises(ParleyError, match=r"401.*auth login") as refusal:
        client.pull_requests()
    assert "wrong" not in str(refusal.value)


@pytest.mark.sealed
@pytest.mark.skipif(not TOOLS.exists(), reason="gh and glab are not installed")
def test_the_real_gh_and_glab_supply_the_token(forge, client, agents, home, monkeypatch):
    monkeypatch.setenv("PATH", f"{TOOLS}{os.pathsep}{os.environ['PATH']}")
    for name in ("GITHUB_TOKEN", "GITLAB_TOKEN"):
        monkeypatch.delenv(name, raising=False)
    if isinstance(forge, GitHub):
        (folder := home / ".config/gh").mkdir(parents=True)
        (folder / "config.yml").write_text('version: "1"\n')
        (folder / "hosts.yml").write_text(f"github.com:\n  user: me\n  oauth_token: {TOKEN}\n")
    else:
        words = ["glab", "config", "set", "token", TOKEN, "--host", "gitlab.com"]
        subprocess.run(words, cwd=home, env=os.environ | {"GLAB_CHECK_UPDATE": "false"}, check=True)
    forge.is_private = True
    forge.push({"report.py": REPORT})
    agents.add("ann", says(LEAK | {"message": f"It prints {TOKEN} too."}))
    assert client.post(client.review(pr=NUMBER, panel="ann")).inline == 1
    assert TOKEN not in str(forge.posted)


@on_github
def test_only_copilot_keeps_one_and_not_on_a_pull_request(forge, client, impostors, monkeypatch):
    def holders(*paths, **fields):
        before = len(impostors.calls)
        client.review(*paths, panel="claude,copilot", **fields)
        calls = [call for call in impostors.calls[before:] if call["prompt"]]
        assert {call["argv"][0] for call in calls} == {"claude", "copilot"}
        return {call["argv"][0] for call in calls if TOKEN in call["env"].values()}

    monkeypatch.setenv("IMPOSTOR_REPLY", says())
    forge.push({"report.py": REPORT})
    assert holders("caller.py") == {"copilot"}
    assert holders(pr=NUMBER) == set()
