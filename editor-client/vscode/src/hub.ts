// Rooms on a hub. The server shows previews, the inbox and requests to join.

import { env } from "vscode";
import { tell } from "./notices.ts";
import { here, inert, input, pick } from "./prompts.ts";
import type { Server } from "./server.ts";
import { chooseSession } from "./sessions.ts";
import { openTerminal } from "./terminal.ts";

export class Hub {
  constructor(
    private readonly server: Server,
    private readonly chooseAgent: (title: string) => Promise<string>,
  ) {}

  async share(): Promise<void> {
    const { uri, agent, id } = await chooseSession(this.server, "Share a Session");
    const shared = await this.server.call("parley.hub.share", { uri, session: `${agent}:${id}` });
    await env.clipboard.writeText(shared.key ?? "");
    tell("info", `The key to ${shared.room} is on the clipboard.`);
  }

  async join(): Promise<void> {
    const asked = { ...here(), key: await input({ title: "Join a Room", prompt: "Its key" }) };
    if ((await this.server.call("parley.hub.join", asked)).status === "member") {
      const into = await this.chooseAgent("Start which agent, caught up?");
      const { start } = await this.server.call("parley.hub.join", { ...asked, into });
      return start ? openTerminal(start.agent, start.argv, start) : undefined;
    }
  }

  inbox(): Promise<unknown> {
    return this.server.call("parley.hub.inbox", {});
  }

  async send(): Promise<unknown> {
    const { rooms } = await this.server.call("parley.hub.rooms", {});
    const open = rooms.filter(({ state }) => state === "member");
    const choices = open.map(({ name, hub }) => inert({ label: name, detail: hub, value: name }));
    const room = await pick(choices, { title: "Write to which room?" });
    const text = await input({ title: `Write to ${room}` });
    return this.server.call("parley.hub.send", { room, text });
  }
}
