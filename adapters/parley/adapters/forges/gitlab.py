"""GitLab. A review is a set of draft notes, which are published at once."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any
from urllib.parse import quote

import anyio

from parley.adapters.forges.base import (
    MAX_LISTED,
    CommentableDiff,
    CommentThread,
    Forge,
    InlineComment,
    ListedPull,
    Pull,
    PullComment,
)
from parley.adapters.forges.http import (
    PAUSE_SECONDS,
    TRIES,
    ForgeError,
    PendingReviewError,
    expecting_json,
)

MAX_SUGGESTED_LINES = 100  # above the line of the comment

_UNREAD_KINDS = ("system", "internal", "confidential")  # of notes


class GitLab(Forge):
    """The client for GitLab. An inline comment is attached to the last of its lines."""

    name = "GitLab"
    head_ref = "refs/merge-requests/{}/head"
    page = "-/merge_requests/{}"
    git_user = "oauth2"

    async def open_pulls(self) -> list[ListedPull]:
        with expecting_json():
            pulls = await self.api.get(
                self._pulls, state="opened", order_by="updated_at", per_page=MAX_LISTED
            )
            return [
                ListedPull(
                    pull["iid"], pull["title"], _user_name(pull["author"]), self.url(pull["iid"])
                )
                for pull in pulls
            ]

    async def pull(self, number: int) -> Pull:
        for _ in range(TRIES):
            with expecting_json():
                pull = await self.api.get(f"{self._pulls}/{number}")
                refs = pull.get("diff_refs")  # it lags behind a push
                if refs and refs["head_sha"] == pull.get("sha", refs["head_sha"]):
                    return Pull(
                        number=number,
                        title=pull["title"],
                        author=_user_name(pull["author"]),
                        url=self.url(number),
                        description=pull.get("description") or "",
                        head=refs["head_sha"],
                        base=refs["start_sha"],
                        base_branch=pull["target_branch"],
                        fork=refs["base_sha"],
                    )
            await anyio.sleep(PAUSE_SECONDS)
        raise ForgeError(f"GitLab has yet to work out the changes of !{number}.", "Try again.")

    async def threads(self, number: int) -> list[CommentThread]:
        if not self.api.access.token:  # even a public project's notes need one
            return []
        with expecting_json():
            me = _user_name(await self.api.get("user"))
            discussions = await self.api.pages(f"{self._pulls}/{number}/discussions")
            return [thread for each in discussions if (thread := _parse_thread(each, me))]

    async def diffs(self, number: int) -> dict[str, CommentableDiff]:
        with expecting_json():
            return {
                file["new_path"]: CommentableDiff.parse(file["old_path"], file.get("diff") or "")
                for file in await self.api.pages(f"{self._pulls}/{number}/diffs")
            }

    def suggestion(self, lines: int) -> str | None:
        return f"suggestion:-{lines - 1}+0" if lines - 1 <= MAX_SUGGESTED_LINES else None

    async def publish(self, pull: Pull, summary: str, comments: Sequence[InlineComment]) -> None:
        notes = [
            {"note": each.body, "position": _comment_position(pull, each)} for each in comments
        ]
        await self._publish(pull, [*notes, {"note": summary}])

    async def close(self, pull: Pull, thread: CommentThread, reply: str) -> None:
        note = {"note": reply, "in_reply_to_discussion_id": thread.id}
        try:
            await self._publish(pull, [{**note, "resolve_discussion": True}])
        except ForgeError as error:
            if error.status not in (400, 403):
                raise
            await self._publish(pull, [note])  # a role below Developer may not resolve

    @property
    def _pulls(self) -> str:
        return f"projects/{quote(self.repository.path, safe='')}/merge_requests"

    async def _publish(self, pull: Pull, notes: Sequence[Mapping[str, object]]) -> None:
        """Post notes as drafts and publish them together.

        GitLab publishes every draft of the account, so the user must have none of their own.
        """
        drafts = f"{self._pulls}/{pull.number}/draft_notes"
        if await self._delete_parley_drafts(drafts):
            raise PendingReviewError
        try:
            for note in notes:
                await self.api.send("POST", drafts, note)
            await self.api.send("POST", f"{drafts}/bulk_publish")
        except ForgeError:
            with suppress(ForgeError):
                await self._delete_parley_drafts(drafts)
            raise

    async def _delete_parley_drafts(self, drafts: str) -> bool:
        """Delete what an unfinished post has left. Returns whether there are other drafts."""
        with expecting_json():
            found = await self.api.pages(drafts)
            by_parley = [draft["id"] for draft in found if self._is_by_parley(draft["note"])]
        for draft in by_parley:
            await self.api.send("DELETE", f"{drafts}/{draft}")
        return len(found) > len(by_parley)


def _user_name(user: Any) -> str:
    return str((user or {}).get("username", ""))


def _parse_thread(discussion: Any, me: str) -> CommentThread | None:
    # A reviewer could repeat an internal note in a comment that everyone can read.
    notes = [note for note in discussion["notes"] if not any(map(note.get, _UNREAD_KINDS))]
    if not notes:
        return None
    position = notes[0].get("position") or {}
    authors = [_user_name(note["author"]) for note in notes]
    return CommentThread(
        id=discussion["id"],
        comments=[
            PullComment(author, note["body"], author == me)
            for author, note in zip(authors, notes, strict=True)
        ],
        path=position.get("new_path"),
        line=position.get("new_line"),
        is_resolved=bool(notes[0].get("resolved")),
        resolver=_user_name(notes[0].get("resolved_by")) or None,
    )


def _comment_position(pull: Pull, comment: InlineComment) -> dict[str, object]:
    position: dict[str, object] = {
        "position_type": "text",
        "base_sha": pull.fork,
        "start_sha": pull.base,
        "head_sha": pull.head,
        "old_path": comment.diff.old_path,
        "new_path": comment.path,
        "new_line": comment.last,
    }
    old = comment.diff.lines[comment.last].old
    return position | {"old_line": old} if old else position
