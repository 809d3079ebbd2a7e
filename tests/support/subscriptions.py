"""Dummy subscription logins for the real CLIs, with the vendors' services on the mock's port."""

import base64
import json
import re
import time
from dataclasses import replace

from tests.support.mock_model import Handler, Script

TOKEN = "dummy-subscription-token"
LICENSED = {"currentTier": {"id": "standard-tier"}, "cloudaicompanionProject": "ours"}
_RETIRED = {
    "reasonCode": "UNSUPPORTED_CLIENT",
    "tierId": "free-tier",
    "reasonMessage": "This client is no longer supported for Gemini Code Assist for individuals.",
}
PERSONAL = {"allowedTiers": [{"id": "standard-tier"}], "ineligibleTiers": [_RETIRED]}


class ChatGpt(Handler):
    """Fails to renew a token, as `server.renewal` says."""

    def do_POST(self):  # noqa: N802
        if self.path != "/token":
            return super().do_POST()
        self.rfile.read(int(self.headers["Content-Length"]))
        return self.fail(self.server.renewal)


class CodeAssist(Handler):
    """Google's service for signed-in users. `server.tier` is its reply, or a failing status."""

    def do_POST(self):  # noqa: N802
        method = re.split("[:/]", self.path.partition("?")[0])[-1]
        if method == "streamGenerateContent" or not self.path.startswith(("/v1internal", "/token")):
            return super().do_POST()
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if method == "loadCodeAssist" and isinstance(self.server.tier, int):
            return self.fail(Script(status=self.server.tier))
        replies = {
            "token": {"access_token": TOKEN, "expires_in": 3600},
            "loadCodeAssist": self.server.tier,
            "onboardUser": {"done": True},
        }
        return self.reply(Script(), "application/json", json.dumps(replies.get(method, {})))

    def answer(self, request):
        if request.vendor == "google":
            body = request.body["request"] | {"model": request.body["model"]}
            request = replace(request, body=body)
        super().answer(request)

    def reply(self, script, content_type, body):
        if self.path.startswith("/v1internal"):
            body = re.sub(r"(?m)^data: (.*)$", r'data: {"response": \1}', body)
        super().reply(script, content_type, body)


def subscribe(name, real_agents, model, monkeypatch, user="first"):
    """Take away an agent's API key, and sign it in as `user`."""
    key = {"claude": "ANTHROPIC_API_KEY", "codex": "MOCK_API_KEY", "gemini": "GEMINI_API_KEY"}[name]
    monkeypatch.delenv(key, raising=False)
    sign_in = {"claude": _claude, "codex": _codex, "gemini": _gemini}[name]
    path, login = sign_in(real_agents, model, f"dummy-refresh-{user}")
    (real_agents.home / path).parent.mkdir(exist_ok=True)
    (real_agents.home / path).write_text(json.dumps(login))


def _claude(real_agents, model, refresh_token):
    login = {
        "accessToken": TOKEN,
        "refreshToken": refresh_token,
        "expiresAt": int(time.time() + 86400) * 1000,
        "scopes": ["user:inference"],
        "subscriptionType": "max",
    }
    return ".claude/.credentials.json", {"claudeAiOauth": login}


def _codex(real_agents, model, refresh_token):
    model.RequestHandlerClass = ChatGpt
    model.renewal = Script(status=500)
    provider = {"name": "mock", "base_url": f"{model.url}/v1", "requires_openai_auth": True}
    provider["stream_max_retries"] = 1
    real_agents.configure("codex", chatgpt_base_url=model.url, model_providers={"mock": provider})
    real_agents.set(CODEX_REFRESH_TOKEN_URL_OVERRIDE=f"{model.url}/token")
    plan = {"chatgpt_plan_type": "plus", "chatgpt_account_id": "ours"}
    claims = json.dumps({"email": "me@example.com", "https://api.openai.com/auth": plan})
    tokens = {
        "id_token": f"e30.{base64.urlsafe_b64encode(claims.encode()).decode().rstrip('=')}.dummy",
        "access_token": TOKEN,
        "refresh_token": refresh_token,
        "account_id": "ours",
    }
    now = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
    return ".codex/auth.json", {"auth_mode": "chatgpt", "tokens": tokens, "last_refresh": now}


def _gemini(real_agents, model, refresh_token):
    """A login of the kind that names its own token server. A personal one asks Google's."""
    model.RequestHandlerClass = CodeAssist
    model.tier = LICENSED
    real_agents.configure("gemini", security={"auth": {"selectedType": "oauth-personal"}})
    real_agents.set(CODE_ASSIST_ENDPOINT=model.url)
    login = {
        "type": "external_account_authorized_user",
        "client_id": "dummy",
        "client_secret": "dummy",
        "refresh_token": refresh_token,
        "token_url": f"{model.url}/token",
    }
    return ".gemini/oauth_creds.json", login
