"""Running a command in a copy of a project, with no network, no home and no credentials."""

from parley.engine.sandbox.running import Limits, Outcome, Sandbox
from parley.engine.sandbox.self_test import (
    NoSandboxError,
    SandboxStatus,
    sandbox_status,
    working_sandbox,
)

__all__ = [
    "Limits",
    "NoSandboxError",
    "Outcome",
    "Sandbox",
    "SandboxStatus",
    "sandbox_status",
    "working_sandbox",
]
