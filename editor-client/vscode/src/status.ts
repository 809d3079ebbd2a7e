// The status bar: the panel, and while agents work, their progress and a way to stop them.

import { StatusBarAlignment, type StatusBarItem, window, workspace } from "vscode";
import { messageOf } from "./notices.ts";
import { currentDocument, escapeLabel } from "./prompts.ts";
import type { Runs } from "./runs.ts";
import type { Server } from "./server.ts";
import { capitalized } from "./view/format.ts";

const MAX_NAMES = 3;

interface Appearance {
  text: string;
  tooltip: string;
  command: string;
}

function statusItem(name: string, priority: number): StatusBarItem {
  const created = window.createStatusBarItem(name.toLowerCase(), StatusBarAlignment.Left, priority);
  created.name = `Parley ${name}`;
  return created;
}

/** Parley's three items in the status bar. */
export class Status {
  private readonly panel = statusItem("Panel", -1);
  private readonly progress = statusItem("Progress", -2);
  private readonly cancel = statusItem("Cancel", -3);
  private refreshes = 0;

  constructor(
    private readonly server: Server,
    private readonly runs: Runs,
  ) {
    this.panel.text = "$(loading~spin) Parley";
    this.panel.show();
    this.cancel.text = "$(stop-circle) Cancel";
    this.cancel.tooltip = "Stop the agents, and keep what has arrived";
    this.cancel.command = "parley.ui.cancel";
    server.onDidChange(() => this.refresh());
    runs.onDidChange(({ event }) => {
      if (event.type === "status") {
        void this.refresh(); // an agent may have run out of quota
      } else if (event.type !== "text") {
        this.showProgress();
      }
    });
  }

  async refresh(): Promise<void> {
    this.showProgress();
    const request = ++this.refreshes;
    const appearance = await this.appearance().catch((error) => ({
      text: "$(warning) Parley",
      tooltip: messageOf(error),
      command: "parley.ui.panel", // fails in the same way, and says what to do
    }));
    if (request === this.refreshes) {
      Object.assign(this.panel, appearance);
    }
  }

  dispose(): void {
    for (const shown of [this.panel, this.progress, this.cancel]) {
      shown.dispose();
    }
  }

  private async appearance(): Promise<Appearance> {
    const { panel, judge } = await this.server.call("parley.agents", currentDocument());
    if (!workspace.isTrusted) {
      return {
        text: "$(shield) Parley",
        tooltip: "Parley starts no agent until you trust this workspace",
        command: "workbench.trust.manage",
      };
    }
    const more = panel.length > MAX_NAMES ? ` +${panel.length - MAX_NAMES}` : "";
    return {
      text: `$(organization) ${escapeLabel(panel.slice(0, MAX_NAMES).join(", ")) || "No agents"}${more}`,
      tooltip: panel.length
        ? `Parley panel: ${panel.join(", ")}\nJudge: ${judge ?? panel[0]}`
        : "Parley found no agent that is ready",
      command: "parley.ui.panel",
    };
  }

  private showProgress(): void {
    const live = [...this.runs.live.values()];
    const latest = live.at(-1);
    if (latest) {
      const stages = live.map(({ result, progress }) => `${capitalized(result.kind)} ${progress}`);
      this.progress.text = `$(loading~spin) ${stages.join(", ")}`;
      this.progress.tooltip = `Show the run: ${latest.result.title}`;
      this.progress.command = {
        title: "",
        command: "parley.ui.runs",
        arguments: [latest.result.run],
      };
    }
    for (const shown of [this.progress, this.cancel]) {
      if (latest) {
        shown.show();
      } else {
        shown.hide();
      }
    }
  }
}
