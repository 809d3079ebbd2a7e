"""Commits as a git bundle. They land under refs/parley/, and the working tree is never touched."""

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


def _git(cwd: str) -> Git:
    if not (root := repository(Path(cwd).resolve())):
        raise UsageError(f"{Path(cwd).resolve()} is not in a git repository.", "Go to one.")
    return Git(root)


async def _commit(git: Git, revision: str) -> str:
    if not (commit := await git.commit(revision)):
        raise UsageError(f"{revision!r} names no commit here.")
    return commit


async def push(client: HubClient, request: requests.Push) -> Sent:
    git, room = _git(request.cwd), await client.enter(request.room)
    link, blob, key = client.link(room.hub), crypto.random_token(), crypto.new_key()
    tip = await _commit(git, request.revision)
    without = [f"^{await _commit(git, request.base)}"] if request.base else []
    if not (
        log := await git.line("log", "-20", "--no-show-signature", "--format=%h %s", tip, *without)
    ):
        raise UsageError(f"There is no commit after {request.base}.", "Commit your work first.")
    written = ("--name-only", "--root", "-c", "--diff-filter=d")  # by first commits and merges too
    paths = await git.fields(
        "log", "-z", "--no-show-signature", "--format=", *written, tip, *without
    )
    if private := next((path for path in paths if path and is_credential_file(path)), None):
        raise UsageError(
            f"These commits hold {private}, which looks like a credential file.",
            "Choose a later base, or take it out of them.",
        )
    with tempfile.TemporaryDirectory(dir=address.folder()) as folder:
        file, ref = anyio.Path(folder, "code.bundle"), f"refs/parley/outgoing/{blob}"
        await git.run("update-ref", ref, tip)  # a bundle can only be made from a ref
        try:
            await git.run("bundle", "create", "--quiet", str(file), ref, *without)
        finally:
            await git.run("update-ref", "-d", ref)
        if (await file.stat()).st_size > link.bundle_bytes:
            raise wire.RefusedError("bundle_size", link.bundle_bytes)
        data = await file.read_bytes()
    starts = range(0, len(data), wire.PART_BYTES)
    for part, start in enumerate(starts):
        body = crypto.encrypt(key, data[start : start + wire.PART_BYTES], blob, str(part))
        await link.tell(wire.PutPartCall(room=room.id, blob=blob, part=part, body=body))
    digest = hashlib.sha256(data).hexdigest()
    bundle = Bundle(blob=blob, key=key, parts=len(starts), sha256=digest, commit=tip)
    text = f"{request.note}\n\n{log}".lstrip()
    return await post(client, room, MessageBody(kind="bundle", text=text, bundle=bundle))


async def apply(client: HubClient, request: requests.Apply) -> ImportedBundle:
    git = _git(request.cwd)
    await client.refresh_all()
    query = "select room, id, letter from messages where kind = 'bundle' and instr(id, ?) = 1"
    found = client.local.rows(query, request.id or "-")
    if len(found) != 1 or not (bundle := MessageBody.model_validate_json(found[0][2]).bundle):
        raise UsageError(
            f"{request.id!r} does not name one bundle.", "See `parley hub recv --all`."
        )
    room, name = client.local.room(found[0][0]), found[0][1]
    digest, ref = hashlib.sha256(), f"refs/parley/{name}"
    with tempfile.TemporaryDirectory(dir=address.folder()) as folder:
        file = anyio.Path(folder, "code.bundle")
        async with await file.open("wb") as output:
            for part in range(bundle.parts):
                call = wire.GetPartCall(room=room.id, blob=bundle.blob, part=part)
                body = (await client.link(room.hub).call(call, wire.PartReply)).body
                await output.write(data := crypto.decrypt(bundle.key, body, bundle.blob, str(part)))
                digest.update(data)
        if digest.hexdigest() != bundle.sha256:
            raise crypto.ForgeryError
        await git.run("bundle", "unbundle", str(file))  # it stores objects, and moves no ref
    if await git.commit(bundle.commit) != bundle.commit:
        raise ParleyError("The bundle lacks the commit that it names.", "Ask for it again.")
    await git.run("rev-list", "--objects", "--quiet", bundle.commit, "--not", "--all")
    await git.run("update-ref", ref, bundle.commit)
    return ImportedBundle(ref=ref, commit=bundle.commit)
