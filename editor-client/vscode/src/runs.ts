// The runs that this window's server is executing, kept current from its events.

import { sep } from "node:path";
import { EventEmitter } from "vscode";
import type { RunNotification } from "./protocol.ts";
import type { Server } from "./server.ts";
import type { LiveRun } from "./view/messages.ts";

/** The runs in progress. It applies each `parley/run` event, and passes it on. */
export class Runs {
  readonly live = new Map<string, LiveRun>();
  private readonly changed = new EventEmitter<RunNotification>();
  private readonly ended = new EventEmitter<LiveRun["result"] & { summary: string }>();
  readonly onDidChange = this.changed.event;
  readonly onDidEnd = this.ended.event;

  constructor(server: Server) {
    server.onRunEvent((notification) => {
      this.apply(notification);
      this.changed.fire(notification);
    });
    server.onDidChange(() => {
      if (!server.running) {
        this.live.clear();
      }
    });
  }

  private apply({ run, event, progress, summary, result }: RunNotification): void {
    if (result?.status === "running") {
      this.live.set(run, { result, progress, summary, activity: [] });
    } else if (result && this.live.delete(run)) {
      this.ended.fire({ ...result, summary });
    }
    const live = this.live.get(run);
    if (!live) {
      return;
    }
    Object.assign(live, { progress, summary });
    const { attempts, folder } = live.result;
    if (event.type === "attempt") {
      attempts[event.index] = { ...event.attempt, text: attempts[event.index]?.text ?? "" };
      live.activity[event.index] ??= { since: Date.now() };
    } else if (event.type === "turn" && "turns" in live.result) {
      live.result.turns.push(event.turn);
    } else if (event.type === "wait") {
      const tool = event.reason ? `Waiting to try again (${event.reason})` : undefined;
      Object.assign(live.activity[event.index] ?? {}, { tool });
    } else if (event.type === "text_replaced") {
      Object.assign(attempts[event.index] ?? {}, { text: event.text });
    } else if (event.type === "tool") {
      const tool = event.summary.replaceAll(folder + sep, "");
      Object.assign(live.activity[event.index] ?? {}, { tool });
    } else if (event.type === "text") {
      const attempt = attempts[event.index];
      const activity = live.activity[event.index];
      if (attempt && activity) {
        attempt.text += event.text;
        activity.tool = undefined;
      }
    }
  }
}
