// The status bar: the panel, and while agents work, their progress and a way to stop them.

import { StatusBarAlignment, type StatusBarItem, window, workspace } from "vscode";
import { messageOf } from "./notices.ts";
import { here, plain } from "./prompts.ts";
import type { Runs } from "./runs.ts";
import type { Server } from "./server.ts";
import { capitalized } from "./view/words.ts";

const MOST_NAMES = 3;

interface Look {
  text: string;
  tooltip: string;
  command: string;
}

function item(name: string, priority: number): StatusBarItem {
  const made = window.createStatusBarItem(name.toLowerCase(), StatusBarAlignment.Left, priority);
  made.name = `Parley ${name}`;
  return made;
}

export class Status {
  private readonly panel = item("Panel", -1);
  private readonly progress = item("Progress", -2);
  private readonly cancel = item("Cancel", -3);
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
    const turn = ++this.refreshes;
    const look = await this.look().catch((error) => ({
      text: "$(warning) Parley",
      tooltip: messageOf(error),
      command: "parley.ui.panel", // fails in the same way, and says what to do
    }));
    if (turn === this.refreshes) {
      Object.assign(this.panel, look);
    }
  }

  dispose(): void {
    for (const shown of [this.panel, this.progress, this.cancel]) {
      shown.dispose();
    }
  }

  private async look(): Promise<Look> {
    const { panel, judge } = await this.server.call("parley.agents", here());
    if (!workspace.isTrusted) {
      return {
        text: "$(shield) Parley",
        tooltip: "Parley starts no agent until you trust this workspace",
        command: "workbench.trust.manage",
      };
    }
    const more = panel.length > MOST_NAMES ? ` +${panel.length - MOST_NAMES}` : "";
    return {
      text: `$(organization) ${plain(panel.slice(0, MOST_NAMES).join(", ")) || "No agents"}${more}`,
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
      shown[latest ? "show" : "hide"]();
    }
  }
}
