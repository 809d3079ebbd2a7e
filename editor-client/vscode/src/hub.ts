// Rooms on a hub. The server shows previews, the inbox and requests to join.

import { env } from "vscode";
import { tell } from "./notices.ts";
import { type Choice, currentDocument, escapeLabel, input, pick } from "./prompts.ts";
import type { Server } from "./server.ts";
import { chooseSession } from "./sessions.ts";
import { openTerminal } from "./terminal.ts";

const YEAR_SECONDS = 365 * 24 * 3600;

/** The dialogs of the hub commands. */
export class Hub {
  constructor(
    private readonly server: Server,
    private readonly chooseAgent: (title: string) => Promise<string>,
  ) {}

  async share(): Promise<void> {
    const { uri, agent, id } = await chooseSession(this.server, "Share a Session");
    const session = `${agent}:${id}`;
    const preview = await this.server.call("parley.hub.share", { uri, session, preview: true });
    const choices = [
      { label: "Share", description: `in a new room, ${preview.room}`, value: true },
      { label: "Cancel", value: false },
    ];
    // A list stays while the preview is read and scrolled. A notification would hide.
    if (await pick(choices, { title: "Share what the preview shows?", ignoreFocusOut: true })) {
      const { text: context, room } = preview;
      const shared = await this.server.call("parley.hub.share", { uri, context, room });
      await env.clipboard.writeText(shared.key ?? "");
      tell("info", `The key to ${shared.room} is on the clipboard.`);
    }
  }

  /** Join with a key, or start an agent in a room that the user has been let into. */
  async join(admitted?: unknown): Promise<void> {
    const where = currentDocument();
    const room = typeof admitted === "string" ? admitted : await this.chooseJoinedRoom();
    const asked = room
      ? { room }
      : { key: await input({ title: "Join a Room", prompt: "Its key" }) };
    const joined = await this.server.call("parley.hub.join", { ...where, ...asked });
    if (joined.status !== "member") {
      return void this.notifyWhenAdmitted(joined.room);
    }
    const into = await this.chooseAgent("Start which agent, caught up?");
    const { start } = await this.server.call("parley.hub.join", { ...where, ...asked, into });
    return start ? openTerminal(start.agent, start.argv, start) : undefined;
  }

  inbox(): Promise<unknown> {
    return this.server.call("parley.hub.inbox", {});
  }

  async history(named?: unknown): Promise<unknown> {
    const room = typeof named === "string" ? named : await this.chooseRoom("Show which room?");
    return this.server.call("parley.hub.inbox", { room });
  }

  async send(): Promise<unknown> {
    const room = await this.chooseRoom("Write to which room?", "member");
    const text = await input({ title: `Write to ${room}` });
    return this.server.call("parley.hub.send", { room, text });
  }

  async requests(): Promise<void> {
    const { requests } = await this.server.call("parley.hub.requests", {});
    if (!requests.length) {
      return tell("info", "Nobody is waiting.");
    }
    const choices = requests.map((value) => ({
      label: escapeLabel(value.name),
      description: `asks to read all of ${value.room}`,
      detail: value.id,
      value,
    }));
    const { id, name, room, owner } = await pick(choices, { title: "Requests to Join" });
    const answers = [
      { label: "Approve", value: true },
      { label: "Reject", value: false },
    ];
    const title = escapeLabel(`Let ${name} (${id.slice(0, 16)}) read all of ${room}?`);
    const approve = await pick(answers, { title, ignoreFocusOut: true });
    tell("info", (await this.server.call("parley.hub.decide", { id, room, owner, approve })).text);
  }

  private async notifyWhenAdmitted(room: string): Promise<void> {
    // The server itself reports a refusal, and any answer that comes after a restart.
    const joined = await this.server
      .call("parley.hub.join", { room, wait: YEAR_SECONDS })
      .catch(() => {});
    if (joined?.status === "member") {
      tell("info", `You were let into ${room}.`, {
        "Start an Agent…": ["parley.ui.join", room],
        Read: ["parley.ui.history", room],
      });
    }
  }

  /** The room that the user picks among those that they have joined, or null for a new key. */
  private async chooseJoinedRoom(): Promise<string | null> {
    const { rooms } = await this.server.call("parley.hub.rooms", { offline: true });
    const choices: Choice<string | null>[] = rooms
      .filter(({ state, owner, kind }) => state === "member" && !owner && kind === "channel")
      .map(({ name }) => ({ label: name, description: "Start an agent, caught up", value: name }));
    const another = { label: "Paste a key…", value: null, alwaysShow: true };
    return choices.length ? pick([another, ...choices], { title: "Join a Room" }) : null;
  }

  private async chooseRoom(title: string, inState?: string): Promise<string> {
    const { rooms } = await this.server.call("parley.hub.rooms", {});
    const choices = rooms
      .filter(({ state }) => !inState || state === inState)
      .map(({ name, hub }) => ({ label: name, detail: hub, value: name }));
    return pick(choices, { title, placeHolder: choices.length ? "" : "You are in no room." });
  }
}
