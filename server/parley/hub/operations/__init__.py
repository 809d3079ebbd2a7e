"""Every operation of the hub's client, written once for all surfaces."""

from collections.abc import Awaitable, Callable
from typing import Any, cast

from parley.hub import requests as r
from parley.hub.client.client import HubClient, open_client
from parley.hub.operations import bundles, directory, identity_choice, membership, messages, sharing

_OPERATIONS: dict[type, Callable[[HubClient, Any], Awaitable[Any]]] = {
    r.Share: sharing.share,
    r.Invite: sharing.invite,
    r.Join: sharing.join,
    r.Decide: membership.decide,
    r.Remove: membership.remove,
    r.Revoke: membership.revoke,
    r.Close: membership.close,
    r.Leave: membership.leave,
    r.Rooms: membership.rooms,
    r.Send: messages.send,
    r.HandOff: messages.hand_off,
    r.Receive: messages.receive,
    r.Remember: messages.remember,
    r.Recall: messages.recall,
    r.Push: bundles.push,
    r.Apply: bundles.apply,
    r.Register: directory.register,
    r.Discover: directory.discover,
    r.DirectoryToken: directory.token,
    r.Roster: directory.roster,
    r.Announce: directory.announce,
}


async def perform(request: r.Request[r.R], identity: str | None = None) -> r.R:
    if isinstance(request, r.Requests):
        return cast("r.R", await identity_choice.all_join_requests(request, identity))
    async with open_client(await identity_choice.identity_for(request, identity)) as client:
        result: r.R = await _OPERATIONS[type(request)](client, request)
        result.notes += client.notes
        result.identity = client.local.profile
        return result
