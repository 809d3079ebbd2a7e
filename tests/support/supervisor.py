"""The other side of a `Supervision`."""

from parley.adapters.base import PermissionDecision, Supervision, ToolServer

REASON = "Wait for the human."
NOWHERE = ToolServer("crew", "http://127.0.0.1:9/mcp", "tool-server-token")


class Supervisor:
    """Allows the actions in `approved`, and keeps all that it is asked in `asked`."""

    def __init__(self, server=NOWHERE):
        self.asked, self.approved = [], []
        self.supervision = Supervision(server, self._approve)

    async def _approve(self, action):
        self.asked.append(action)
        return (
            PermissionDecision(True)
            if action in self.approved
            else PermissionDecision(False, REASON)
        )
