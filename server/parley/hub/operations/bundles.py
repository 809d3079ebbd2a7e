"""Passing commits as a git bundle. They land under refs/parley/, and no file is changed."""

import hashlib
import tempfile
from pathlib import Path

import anyio

from parley.core.errors import ParleyError, UsageError
from parley.core.secrets import is_credential_file
from parley.engine.files.git import Git
from parley.engine.project import repository
from parley.hub import address, crypto, requests, wire
from parley.hub.client.client import HubClient
from parley.hub.operations.messages import post
from parley.hub.results import ImportedBundle, Sent
from parley.hub.signed_documents import Bundle, MessageBody


def _git_in(cwd: str) -> Git:
    if not (root := repository(Path(cwd).resolve())):
        raise UsageError(f"{Path(cwd).resolve()} is not in a git repository.", "Go to one.")
    return Git(root)


async def _resolve_commit(git: Git, revision: str) -> str:
    if not (commit := await git.commit(revision)):
        raise UsageError(f"{revision!r} names no commit here.")
    return commit


async def push(client: HubClient, request: requests.Push) -> Sent:
    """Upload the commits after the base as an encrypted bundle, and post a message about it."""
    git = _git_in(request.cwd)
    room = await client.member_room(request.room)
    connection = client.connection(room.hub)
    blob = crypto.random_token()
    key = crypto.new_key()
    tip = await _resolve_commit(git, request.revision)
    excluded = [f"^{await _resolve_commit(git, request.base)}"] if request.base else []
    log = await git.line("log", "-20", "--no-show-signature", "--format=%h %s", tip, *excluded)
    if not log:
        raise UsageError(f"There is no commit after {request.base}.", "Commit your work first.")
    written = ("--name-only", "--root", "-c", "--diff-filter=d")  # by first commits and merges too
    paths = await git.fields(
        "log", "-z", "--no-show-signature", "--format=", *written, tip, *excluded
    )
    if private := next((path for path in paths if path and is_credential_file(path)), None):
        raise UsageError(
            f"These commits hold {private}, which looks like a credential file.",
            "Choose a later base, or take it out of them.",
        )
    with tempfile.TemporaryDirectory(dir=address.folder()) as folder:
        file = anyio.Path(folder, "code.bundle")
        ref = f"refs/parley/outgoing/{blob}"
        await git.run("update-ref", ref, tip)  # a bundle can only be made from a ref
        try:
            await git.run("bundle", "create", "--quiet", str(file), ref, *excluded)
        finally:
            await git.run("update-ref", "-d", ref)
        if (await file.stat()).st_size > connection.bundle_bytes:
            raise wire.RefusedError("bundle_size", connection.bundle_bytes)
        data = await file.read_bytes()
    starts = range(0, len(data), wire.PART_BYTES)
    for part, start in enumerate(starts):
        body = crypto.encrypt(key, data[start : start + wire.PART_BYTES], blob, str(part))
        await connection.send(wire.PutPartCall(room=room.id, blob=blob, part=part, body=body))
    digest = hashlib.sha256(data).hexdigest()
    bundle = Bundle(blob=blob, key=key, parts=len(starts), sha256=digest, commit=tip)
    text = f"{request.note}\n\n{log}".lstrip()
    return await post(client, room, MessageBody(kind="bundle", text=text, bundle=bundle))


async def apply(client: HubClient, request: requests.Apply) -> ImportedBundle:
    """Download and check a message's bundle, and point a ref under refs/parley/ at its commit."""
    git = _git_in(request.cwd)
    await client.refresh_all()
    query = "select room, id, letter from messages where kind = 'bundle' and instr(id, ?) = 1"
    found = client.store.rows(query, request.id or "-")
    if len(found) != 1 or not (bundle := MessageBody.model_validate_json(found[0][2]).bundle):
        raise UsageError(
            f"{request.id!r} does not name one bundle.", "See `parley hub recv --all`."
        )
    room_id, message_id, _ = found[0]
    room = client.store.room(room_id)
    digest = hashlib.sha256()
    ref = f"refs/parley/{message_id}"
    with tempfile.TemporaryDirectory(dir=address.folder()) as folder:
        file = anyio.Path(folder, "code.bundle")
        async with await file.open("wb") as output:
            for part in range(bundle.parts):
                call = wire.GetPartCall(room=room.id, blob=bundle.blob, part=part)
                body = (await client.connection(room.hub).call(call, wire.PartReply)).body
                data = crypto.decrypt(bundle.key, body, bundle.blob, str(part))
                await output.write(data)
                digest.update(data)
        if digest.hexdigest() != bundle.sha256:
            raise crypto.ForgeryError
        await git.run("bundle", "unbundle", str(file))  # it stores objects, and moves no ref
    if await git.commit(bundle.commit) != bundle.commit:
        raise ParleyError("The bundle lacks the commit that it names.", "Ask for it again.")
    # This fails if the commit needs objects that neither the bundle nor the repository has.
    await git.run("rev-list", "--objects", "--quiet", bundle.commit, "--not", "--all")
    await git.run("update-ref", ref, bundle.commit)
    return ImportedBundle(ref=ref, commit=bundle.commit)
