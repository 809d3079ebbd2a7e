// A crew's sessions. The server shows transcripts, and puts questions and approvals to the user.

import { env, Uri } from "vscode";
import { tell } from "./notices.ts";
import { type Choice, currentDocument, escapeLabel, heading, pick } from "./prompts.ts";
import type { ListedSession } from "./protocol.ts";
import type { Server } from "./server.ts";
import { formatTime } from "./view/format.ts";

type Row = Choice<() => Promise<unknown>>;

// A transcript's preview reloads as its session moves on, and can then take the focus.
const STAYS_OPEN = { ignoreFocusOut: true };

const ICONS: Record<ListedSession["state"], string> = {
  Running: "loading~spin",
  Idle: "watch",
  Dormant: "circle-outline",
  AwaitingHuman: "question",
  AwaitingPeer: "organization",
  AwaitingApproval: "shield",
  Done: "pass",
};

export async function choosePersona(server: Server): Promise<string> {
  const { personas } = await server.call("parley.crew.personas", {});
  const choices = personas.map(({ name, access, description }) => ({
    label: name,
    description: `${access} access`,
    detail: description,
    value: name,
  }));
  return pick(choices, { title: "Delegate this to whom?", ...STAYS_OPEN });
}

export async function showCrew(server: Server): Promise<unknown> {
  const [{ asks }, { sessions }] = await Promise.all([
    server.call("parley.crew.inbox", {}),
    server.call("parley.crew.sessions", currentDocument()),
  ]);
  const waiting = asks.map(
    ({ id, kind, persona, text }): Row => ({
      label: `$(${kind === "question" ? "question" : "shield"}) ${escapeLabel(text)}`,
      description: persona,
      value: () =>
        server.call(kind === "question" ? "parley.crew.answer" : "parley.crew.decide", { ask: id }),
    }),
  );
  const levels = new Map<string | null, number>();
  const tree = sessions.map((session): Row => {
    const { id, parent, persona, state, title, updated } = session;
    const level = (levels.get(parent) ?? -1) + 1;
    levels.set(id, level);
    return {
      label: `${"\u2003".repeat(level)}$(${ICONS[state]}) ${escapeLabel(title)}`,
      description: [persona, session.stopped ? "Stopped" : state, formatTime(updated)].join(" · "),
      value: () => chooseSessionAction(server, session),
    };
  });
  const rows = [heading("Waiting for you"), ...waiting, heading("Sessions"), ...tree] as Row[];
  const placeHolder = tree.length ? "Newest first" : "The crew has no sessions in this project.";
  return (await pick(rows, { title: "Crew", placeHolder, ...STAYS_OPEN }))();
}

async function chooseSessionAction(server: Server, { id, title }: ListedSession): Promise<unknown> {
  const choices: Choice<`parley.crew.${"show" | "diff" | "undo" | "send" | "stop"}`>[] = [
    { label: "$(markdown) Show the transcript", value: "parley.crew.show" },
    { label: "$(diff) Show a turn's changes", value: "parley.crew.diff" },
    { label: "$(discard) Undo a turn's changes", value: "parley.crew.undo" },
    { label: "$(comment) Send a message", value: "parley.crew.send" },
    { label: "$(stop-circle) Stop it", value: "parley.crew.stop" },
  ];
  const command = await pick(choices, { title: escapeLabel(title), ...STAYS_OPEN });
  return server.call(command, { session: id });
}

/** Open the crew's web console. Its link holds a token, so it is never put on a command line. */
export async function openConsole(server: Server): Promise<void> {
  const { link } = await server.call("parley.crew.console", { open: !env.remoteName });
  if (env.remoteName) {
    const { fragment } = Uri.parse(link);
    const forwarded = await env.asExternalUri(Uri.parse(link));
    await env.clipboard.writeText(forwarded.with({ fragment }).toString(true));
    tell("info", "The console's link is on the clipboard. Paste it into a browser.");
  }
}
