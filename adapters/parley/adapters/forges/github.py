"""GitHub and GitHub Enterprise. Only GraphQL knows whether a thread is resolved."""

import os
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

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
    MAX_PAGES,
    ForgeError,
    PendingReviewError,
    expecting_json,
)
from parley.core.text import headline

_THREADS = """
query($owner: String!, $name: String!, $number: Int!, $after: String) {
  viewer { login }
  repository(owner: $owner, name: $name) {
    pullRequest(number: $number) {
      reviewThreads(first: 100, after: $after) {
        pageInfo { hasNextPage endCursor }
        nodes { id isResolved resolvedBy { login } comments(first: 1) { nodes { NUMBER } } }
      }
    }
  }
}"""
_RESOLVE = """
mutation($threadId: ID!) {
  resolveReviewThread(input: {threadId: $threadId}) { thread { id isResolved } }
}"""


class GitHub(Forge):
    """The client for GitHub. A thread's id is that of its first comment."""

    name = "GitHub"
    head_ref = "refs/pull/{}/head"
    page = "pull/{}"
    git_user = "x-access-token"

    async def open_pulls(self) -> list[ListedPull]:
        with expecting_json():
            pulls = await self.api.get(
                self._pulls, state="open", sort="updated", direction="desc", per_page=MAX_LISTED
            )
            return [
                ListedPull(
                    pull["number"], pull["title"], _author_name(pull), self.url(pull["number"])
                )
                for pull in pulls
            ]

    async def pull(self, number: int) -> Pull:
        with expecting_json():
            pull = await self.api.get(f"{self._pulls}/{number}")
            return Pull(
                number=number,
                title=pull["title"],
                author=_author_name(pull),
                url=self.url(number),
                description=pull.get("body") or "",
                head=pull["head"]["sha"],
                base=pull["base"]["sha"],
                base_branch=pull["base"]["ref"],
            )

    async def threads(self, number: int) -> list[CommentThread]:
        with expecting_json():
            me, states = await self._states(number) if self.api.access.token else ("", {})

            def comment(item: Any) -> PullComment:
                author = _author_name(item)
                return PullComment(author, item["body"], bool(me) and author in (me, f"{me}[bot]"))

            reviews = await self.api.pages(f"{self._pulls}/{number}/reviews")
            summaries = [
                CommentThread(str(review["id"]), [comment(review)])
                for review in reviews
                if review.get("body") and review.get("state") != "PENDING"
            ]
            pending = {review["id"] for review in reviews if review.get("state") == "PENDING"}
            threads: dict[int, CommentThread] = {}
            for item in await self.api.pages(f"{self._pulls}/{number}/comments"):
                if item.get("pull_request_review_id") in pending:
                    continue
                first = item.get("in_reply_to_id") or item["id"]
                state = states.get(first, {})
                thread = CommentThread(
                    id=str(first),
                    comments=[],
                    path=item["path"],
                    line=item.get("line"),
                    is_resolved=bool(state.get("isResolved")),
                    resolver=(state.get("resolvedBy") or {}).get("login"),
                    handle=state.get("id"),
                )
                threads.setdefault(first, thread).comments.append(comment(item))
            return [*await self._conversation(number), *summaries, *threads.values()]

    async def diffs(self, number: int) -> dict[str, CommentableDiff]:
        with expecting_json():
            return {
                file["filename"]: CommentableDiff.parse(file["filename"], file.get("patch") or "")
                for file in await self.api.pages(f"{self._pulls}/{number}/files")
            }

    def suggestion(self, lines: int) -> str | None:
        return "suggestion"

    async def publish(self, pull: Pull, summary: str, comments: Sequence[InlineComment]) -> None:
        review = {
            "commit_id": pull.head,
            "event": "COMMENT",
            "body": summary,
            "comments": [_comment_payload(comment) for comment in comments],
        }
        await self._write(f"{self._pulls}/{pull.number}/reviews", review)

    async def close(self, pull: Pull, thread: CommentThread, reply: str) -> None:
        with suppress(ForgeError), expecting_json():  # the token of a workflow seldom may
            await self._graphql(_RESOLVE, threadId=thread.handle)
        # Last, because a thread that has this reply is never taken up again.
        replies = f"{self._pulls}/{pull.number}/comments/{thread.id}/replies"
        await self._write(replies, {"body": reply})

    @property
    def _pulls(self) -> str:
        return f"repos/{self.repository.path}/pulls"

    async def _write(self, path: str, body: object) -> None:
        try:
            await self.api.send("POST", path, body)
        except ForgeError as error:
            if error.status == 422 and "pending" in error.cause.lower():
                raise PendingReviewError from error
            raise

    async def _conversation(self, number: int) -> list[CommentThread]:
        """Fetch the general comments that people wrote. Parley posts none of that kind."""
        try:
            items = await self.api.pages(f"repos/{self.repository.path}/issues/{number}/comments")
        except ForgeError as error:
            if error.status in (403, 404, 410):  # a review can do without them
                return []
            raise
        return [
            CommentThread(
                str(item["id"]), [PullComment(_author_name(item), item["body"], is_ours=False)]
            )
            for item in items
            if item.get("body") and not _author_name(item).endswith("[bot]")
        ]

    async def _states(self, number: int) -> tuple[str, dict[int, Any]]:
        """Return the token's account, and each thread's state by the id of its first comment.

        The account comes from GraphQL, because a workflow's token cannot read /user.
        """
        try:
            with suppress(LookupError, TypeError):
                return await self._states_by(number, "fullDatabaseId")
        except ForgeError as error:
            if "fullDatabaseId" not in error.cause:
                raise
        # GitHub is to remove this field, but older Enterprise servers have no other.
        return await self._states_by(number, "databaseId")

    async def _states_by(self, number: int, field: str) -> tuple[str, dict[int, Any]]:
        query = _THREADS.replace("NUMBER", field)
        owner, name = self.repository.path.split("/")
        states: dict[int, Any] = {}
        after = None
        for _ in range(MAX_PAGES):
            data = await self._graphql(query, owner=owner, name=name, number=number, after=after)
            threads = data["repository"]["pullRequest"]["reviewThreads"]
            for thread in threads["nodes"]:
                states |= {int(first[field]): thread for first in thread["comments"]["nodes"]}
            if not threads["pageInfo"]["hasNextPage"]:
                break
            after = threads["pageInfo"]["endCursor"]
        viewer = data.get("viewer") or await self.api.get("user")
        return viewer["login"], states

    async def _graphql(self, query: str, **variables: object) -> Any:
        rest = self.api.access.url
        url = f"{rest.removesuffix('/v3')}/graphql"
        if rest == os.environ.get("GITHUB_API_URL", "").rstrip("/"):
            url = os.environ.get("GITHUB_GRAPHQL_URL") or url
        body = {"query": query, "variables": variables}
        reply = (await self.api.send("POST", url, body, is_safe=True)).json()
        if errors := reply.get("errors"):
            words = headline(self.api.masked(errors[0]["message"]), 300).rstrip(".")
            raise ForgeError(f"{self.api.host} answered: {words}.")
        return reply["data"]


def _author_name(item: Any) -> str:
    return str((item.get("user") or {}).get("login", "ghost"))  # its account has been deleted


def _comment_payload(comment: InlineComment) -> dict[str, object]:
    place = {"path": comment.path, "line": comment.last, "side": "RIGHT", "body": comment.body}
    start = {"start_line": comment.first, "start_side": "RIGHT"}
    return place | start if comment.first < comment.last else place
