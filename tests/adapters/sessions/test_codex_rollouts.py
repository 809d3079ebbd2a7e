import uuid

import pytest

from parley.adapters.sessions.codex_rollouts import latest_by_thread


@pytest.mark.parametrize("suffix", [".jsonl", ".jsonl.zst"])
def test_a_thread_is_its_latest_file(suffix):
    thread, other = str(uuid.uuid4()), str(uuid.uuid4())
    first = f"sessions/rollout-2026-01-01T09-00-00-{thread}.jsonl"
    after_going_back = f"sessions/rollout-2026-01-01T10-00-00-{thread}_{uuid.uuid4()}{suffix}"
    unrelated = f"sessions/rollout-2026-01-01T11-00-00-{other}{suffix}"
    found = latest_by_thread([after_going_back, unrelated, first])
    assert found == {thread: after_going_back, other: unrelated}
