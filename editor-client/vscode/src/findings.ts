// Working through findings: keeps the side bar and the open thread current, and moves between them.

import { window } from "vscode";
import { currentDocument, escapeLabel, pick } from "./prompts.ts";
import type { Action } from "./protocol.ts";
import type { Runs } from "./runs.ts";
import type { Arguments, Server } from "./server.ts";
import { type Item, Sidebar } from "./sidebar.ts";
import { FindingThread } from "./thread.ts";

const REFRESH_DELAY_MS = 150;
const POLL_MS = 3000; // no event announces a run in a terminal, or a switch to a clean branch

/** The side bar and the open finding, kept in step with the server. */
export class Findings {
  readonly sidebar: Sidebar;
  readonly thread: FindingThread;
  private readonly poll = setInterval(() => window.state.focused && this.refresh(), POLL_MS);
  private refreshTimer: NodeJS.Timeout | undefined;
  private lastRefresh: Promise<unknown> = Promise.resolve();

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

  /** Redraw after a short delay. Calls made during the delay share one redraw. */
  refresh(): void {
    this.refreshTimer ??= setTimeout(async () => {
      await this.lastRefresh;
      this.refreshTimer = undefined;
      this.lastRefresh = Promise.all([this.sidebar.refresh(), this.thread.refresh()]);
    }, REFRESH_DELAY_MS);
  }

  /** Open a finding. After a click in the list the focus stays there, so its keys still work. */
  async goTo(which: Pick<Arguments<"parley.goToFinding">, "finding" | "step">): Promise<void> {
    const args = { ...currentDocument(), ...this.sidebar.filters, ...which, show: false };
    const thread = await this.server.call("parley.goToFinding", args);
    await this.thread.show(thread, { takeFocus: !which.finding });
    await this.sidebar.select(thread.finding.id);
  }

  chooseAction({ finding }: Item): Promise<Action> {
    const choices = (finding?.actions ?? []).map((value) => ({
      label: escapeLabel(value.title),
      value,
    }));
    return pick(choices, { title: finding && escapeLabel(finding.location) });
  }

  dispose(): void {
    clearInterval(this.poll);
    clearTimeout(this.refreshTimer);
    this.sidebar.dispose();
    this.thread.dispose();
  }
}
