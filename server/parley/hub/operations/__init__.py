"""The hub's operations, which the command line, the language server and MCP all call."""

from collections.abc import Awaitable, Callable
from typing import Any, cast

from parley.hub import requests as r
from parley.hub.client.client import HubClient, open_client
from parley.hub.operations import bundles, directory, identity_choice, membership, messages, sharing

_OPERATIONS: dict[type, Callable[[HubClient, Any], Awaitable[Any]]] = {
    r.Share: sharing.share,
    r.Invite: sharing.invite,
    r.Join: sharing.join,
    r.DecideJoin: membership.decide,
    r.Remove: membership.remove,
    r.Revoke: membership.revoke,
    r.Close: membership.close,
    r.Leave: membership.leave,
    r.ListRooms: membership.rooms,
    r.SendMessage: messages.send,
    r.HandOff: messages.hand_off,
    r.Receive: messages.receive,
    r.Remember: messages.remember,
    r.Recall: messages.recall,
    r.Push: bundles.push,
    r.Apply: bundles.apply,
    r.RegisterCard: directory.register,
    r.Discover: directory.discover,
    r.DirectoryToken: directory.make_token,
    r.ListMembers: directory.list_members,
    r.SetPresence: directory.set_presence,
}


async def perform(request: r.HubRequest[r.R], identity: str | None = None) -> r.R:
    """Carry out a request as the named identity, or as the one that acts in this folder."""
    if isinstance(request, r.ListJoinRequests):
        return cast("r.R", await identity_choice.all_join_requests(request, identity))
    async with open_client(await identity_choice.identity_for(request, identity)) as client:
        result: r.R = await _OPERATIONS[type(request)](client, request)
        result.notes += client.notes
        if isinstance(request, r.ListRooms) or (
            isinstance(request, r.Receive) and not client.store.rooms()
        ):
            result.notes += identity_choice.notes_on_other_rooms(client.store, identity)
        result.identity = client.store.identity_name
        return result
