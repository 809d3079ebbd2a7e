// Working through findings: keeps the side bar and the open thread current, and moves between them.

import { window } from "vscode";
import { here, pick, plain } from "./prompts.ts";
import type { Action } from "./protocol.ts";
import type { Runs } from "./runs.ts";
import type { Arguments, Server } from "./server.ts";
import { type Item, Sidebar } from "./sidebar.ts";
import { FindingThread } from "./thread.ts";

const SETTLE_MS = 150;
const POLL_MS = 3000; // nothing tells of a run in a terminal, or of a checkout with no findings

export class Findings {
  readonly sidebar: Sidebar;
  readonly thread: FindingThread;
  private readonly poll = setInterval(() => window.state.focused && this.refresh(), POLL_MS);
  private due: NodeJS.Timeout | undefined;
  private drawn: Promise<unknown> = Promise.resolve();

  constructor(
    private readonly server: Server,
    runs: Runs,
  ) {
    this.sidebar = new Sidebar(server, () => this.refresh());
    this.thread = new FindingThread(server);
    server.onDidChange(() => this.refresh());
    server.onDidChangeFindings(() => this.refresh());
    runs.onDidChange(({ event }) => ["status", "findings"].includes(event.type) && this.refresh());
  }

  /** Draw what the server has, shortly. Calls made until then share that one drawing. */
  refresh(): void {
    this.due ??= setTimeout(async () => {
      await this.drawn;
      this.due = undefined;
      this.drawn = Promise.all([this.sidebar.refresh(), this.thread.refresh()]);
    }, SETTLE_MS);
  }

  /** A click in the list leaves the focus there, so that its keys go on working. */
  async goTo(which: Pick<Arguments<"parley.goToFinding">, "finding" | "step">): Promise<void> {
    const args = { ...here(), ...this.sidebar.filters, ...which, show: false };
    const thread = await this.server.call("parley.goToFinding", args);
    await this.thread.show(thread, { takeFocus: !which.finding });
    await this.sidebar.select(thread.finding.id);
  }

  chooseAction({ finding }: Item): Promise<Action> {
    const choices = (finding?.actions ?? []).map((value) => ({ label: plain(value.title), value }));
    return pick(choices, { title: finding && plain(finding.location) });
  }

  dispose(): void {
    clearInterval(this.poll);
    clearTimeout(this.due);
    this.sidebar.dispose();
    this.thread.dispose();
  }
}
