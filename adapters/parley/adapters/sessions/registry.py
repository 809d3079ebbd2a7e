"""The built-in agents whose sessions can be read."""

from parley.adapters.sessions import aider, claude, codex, copilot, gemini, opencode, qwen
from parley.adapters.sessions.base import SessionStore

STORES: dict[str, type[SessionStore]] = {
    "claude": claude.ClaudeStore,
    "codex": codex.CodexStore,
    "gemini": gemini.GeminiStore,
    "opencode": opencode.OpencodeStore,
    "qwen": qwen.QwenStore,
    "copilot": copilot.CopilotStore,
    "aider": aider.AiderStore,
}
