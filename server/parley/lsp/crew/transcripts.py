"""Writes a session's transcript as a report, and keeps the last one opened up to date."""

import asyncio
from contextlib import suppress
from pathlib import Path
from weakref import WeakKeyDictionary

from parley.core.errors import ParleyError
from parley.crew import client, display
from parley.crew.results import Transcript
from parley.lsp.crew import prompts
from parley.lsp.editor import Editor

PAUSE_SECONDS = 1

_followers: WeakKeyDictionary[Editor, asyncio.Task[None]] = WeakKeyDictionary()


def write_and_follow(editor: Editor, transcript: Transcript) -> Path:
    """Write a transcript's report and keep it up to date. Stop updating the previous one."""
    if earlier := _followers.get(editor):
        earlier.cancel()
    _followers[editor] = editor.spawn(_follow_transcript(transcript))
    return _write_transcript(transcript)


async def _follow_transcript(shown: Transcript) -> None:
    with suppress(ParleyError):  # the crew has stopped, or the session has been deleted
        async for _ in client.changes():
            last = shown.entries[-1].number if shown.entries else 0
            latest = await client.transcript(shown.session.id, last)
            latest.entries[:0] = shown.entries
            if latest != shown:
                shown = latest
                await asyncio.to_thread(_write_transcript, shown)
            await asyncio.sleep(PAUSE_SECONDS)


def _write_transcript(transcript: Transcript) -> Path:
    return prompts.write_report(
        f"crew-{transcript.session.id}.md", display.transcript_report(transcript)
    )
