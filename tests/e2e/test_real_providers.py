"""The real CLIs through a cloud, a gateway or a proxy. Each of those is a mock on loopback."""

import json
import re

import pytest

from parley.core.paths import config_file
from tests.support.mock_model import MockModel
from tests.support.packs import lay
from tests.support.turns import failure, load, turn

pytestmark = [pytest.mark.sealed, pytest.mark.usefixtures("real_agents")]


async def test_claude_edits_with_the_users_model_names_and_helpers(real_agents, model, tmp_path):
    with MockModel() as proxy:
        real_agents.configure(
            "claude",
            modelOverrides={"claude-sonnet-4-6": "our-own-sonnet"},
            proxyAuthHelper="echo Bearer for-the-proxy",
            env={"CLAUDE_CODE_ENABLE_PROXY_AUTH_HELPER": "1", "HTTP_PROXY": proxy.url},
        )
        await turn(load("claude"), tmp_path, model="claude-sonnet-4-6", access="edit")
    [request] = proxy.requests
    headers = {name.lower(): value for name, value in request.headers.items()}
    assert request.model == "our-own-sonnet"
    assert headers["proxy-authorization"] == "Bearer for-the-proxy"


async def test_claude_renews_a_google_cloud_login_before_it_edits(real_agents, model, tmp_path):
    renewed = tmp_path / "renewed"
    vertex = {
        "CLAUDE_CODE_USE_VERTEX": "1",
        "ANTHROPIC_VERTEX_BASE_URL": model.url,
        "ANTHROPIC_VERTEX_PROJECT_ID": "ours",
        "CLOUD_ML_REGION": "global",
        "GOOGLE_APPLICATION_CREDENTIALS": str(tmp_path / "missing.json"),
        "METADATA_SERVER_DETECTION": "none",
        "CLAUDE_CODE_MAX_RETRIES": "0",
    }
    real_agents.configure("claude", gcpAuthRefresh=f"touch {renewed}", env=vertex)
    await failure(load("claude"), tmp_path, access="edit")
    assert renewed.exists()


def test_a_projects_gateway_is_used_only_once_the_user_has_named_it(parley, project, model):
    with MockModel() as gateway:
        settings = {"env": {"ANTHROPIC_BASE_URL": gateway.url}}
        lay(project, {".claude/settings.local.json": json.dumps(settings)})
        said = parley("ask", "-h", "claude", "Why?", status=1).stderr
        assert (model.requests, gateway.requests) == ([], [])

        config_file().write_text(re.search(r"\[agents.claude.env\]\n.*", said)[0])
        parley("ask", "-h", "claude", "Why?")
        assert (len(model.requests), len(gateway.requests)) == (0, 1)
