// The side bar's two lists: the findings of what is checked out, by rank, and the runs.

import { basename } from "node:path";
import { EventEmitter, ThemeColor, ThemeIcon, type TreeItem, type TreeView, window } from "vscode";
import { messageOf, unlinked } from "./notices.ts";
import { type Choice, currentDocument, pickMany } from "./prompts.ts";
import type { OtherWork, Row, RunSummary } from "./protocol.ts";
import type { Arguments, Server } from "./server.ts";
import { capitalized, describeRun, STATUS_ICONS, votes } from "./view/format.ts";

export type Filters = Omit<Arguments<"parley.overview">, "uri">;

/** A row of a list. VS Code passes it to the commands in the row's menu. */
export interface Item extends TreeItem {
  finding?: Row;
}

const FILTERS: Choice<Filters>[] = [
  { label: "Two votes or more", value: { minVotes: 2 } },
  { label: "Warnings and errors", value: { severity: "warning" } },
  { label: "Errors", value: { severity: "error" } },
  { label: "This file", value: { thisFile: true } },
  { label: "Dismissed", description: "in place of the open ones", value: { dismissed: true } },
];

/** How many the server lists, unless it is asked for all. */
const NEWEST_RUNS = 50;
const ALL_RUNS: Item = {
  label: "Show all runs…",
  description: `these are the newest ${NEWEST_RUNS}`,
  iconPath: new ThemeIcon("history"),
  command: { title: "Show", command: "parley.ui.runs" },
};

/** A tree view with one level, which redraws only when its rows change. */
class FlatList {
  private items: Item[] = [];
  private readonly changed = new EventEmitter<void>();
  readonly view: TreeView<Item>;

  constructor(id: string) {
    this.view = window.createTreeView<Item>(id, {
      treeDataProvider: {
        onDidChangeTreeData: this.changed.event,
        getChildren: (parent) => (parent ? [] : this.items),
        getParent: () => undefined,
        getTreeItem: (item) => item,
      },
    });
  }

  show(items: Item[], message?: string): void {
    this.view.message = message && unlinked(message);
    if (JSON.stringify(items) !== JSON.stringify(this.items)) {
      this.items = items;
      this.changed.fire();
    }
  }

  async select(id: string): Promise<void> {
    const item = this.items.find((each) => each.finding?.id === id);
    if (item && this.view.visible) {
      await this.view.reveal(item);
    }
  }
}

/** The lists of findings and of runs, and the filters on the first. */
export class Sidebar {
  private readonly findings = new FlatList("parley.findings");
  private readonly runs = new FlatList("parley.runs");
  private chosen: Choice<Filters>[] = [];

  constructor(
    private readonly server: Server,
    onShown: () => void,
  ) {
    for (const { view } of [this.findings, this.runs]) {
      view.onDidChangeVisibility(({ visible }) => visible && onShown());
    }
  }

  get filters(): Filters {
    return Object.assign({}, ...this.chosen.map(({ value }) => value));
  }

  async chooseFilters(): Promise<void> {
    const choices = FILTERS.map((each) => ({ ...each, picked: this.chosen.includes(each) }));
    const values = await pickMany(choices, { title: "Filter Findings", placeHolder: "Show only…" });
    this.chosen = FILTERS.filter(({ value }) => values.includes(value));
    await this.refreshFindings();
  }

  select(finding: string): Promise<void> {
    return this.findings.select(finding);
  }

  async refresh(): Promise<void> {
    for (const [list, load] of [
      [this.findings, () => this.refreshFindings()],
      [this.runs, () => this.refreshRuns()],
    ] as const) {
      if (list.view.visible) {
        await load().catch((error) => list.show([], messageOf(error)));
      }
    }
  }

  dispose(): void {
    this.findings.view.dispose();
    this.runs.view.dispose();
  }

  private async refreshFindings(): Promise<void> {
    const overview = await this.server.call("parley.overview", {
      ...currentDocument(),
      ...this.filters,
    });
    const items = [...overview.findings.map(findingItem), ...overview.elsewhere.map(otherWorkItem)];
    const names = this.chosen.map(({ label }) => label).join(", ");
    this.findings.view.description = names;
    // With no rows and no message, VS Code shows the manifest's invitation to review.
    this.findings.show(items, items.length || names ? overview.summary : undefined);
  }

  private async refreshRuns(): Promise<void> {
    const runs = await this.server.call("parley.runs", {});
    this.runs.show([...runs.map(runItem), ...(runs.length < NEWEST_RUNS ? [] : [ALL_RUNS])]);
  }
}

function findingItem(finding: Row): Item {
  const { id, message, severity, status, location, support, path, start_line } = finding;
  const statusIcon = { changed: "edit", dismissed: "circle-slash" }[status as string];
  const color = new ThemeColor(`problems${capitalized(severity)}Icon.foreground`);
  return {
    id: `${path}#${id}`,
    finding,
    label: `${finding.proof?.status === "proved" ? "Proved" : votes(finding)} · ${unlinked(message)}`,
    description: [basename(path ?? ""), start_line].filter(Boolean).join(":"),
    tooltip: unlinked(`${location} (${support}): ${message}`),
    accessibilityInformation: { label: `${severity}, ${location}, ${votes(finding)}: ${message}` },
    iconPath: statusIcon ? new ThemeIcon(statusIcon) : new ThemeIcon(severity, color),
    contextValue: "finding",
    command: { title: "Open", command: "parley.ui.openFinding", arguments: [id] },
  };
}

function otherWorkItem({ name, count, run }: OtherWork): Item {
  return {
    label: `${count} more on ${name || "earlier work"}`,
    tooltip: "Show the latest review of that work",
    iconPath: new ThemeIcon("git-branch"),
    command: { title: "Show", command: "parley.ui.runs", arguments: [run] },
  };
}

function runItem(run: RunSummary): Item {
  return {
    id: run.run,
    label: unlinked(run.title),
    description: describeRun(run),
    tooltip: unlinked(`${run.title} · ${describeRun(run)}`),
    iconPath: new ThemeIcon(run.status === "running" ? "loading~spin" : STATUS_ICONS[run.status]),
    command: { title: "Show", command: "parley.ui.runs", arguments: [run.run] },
  };
}
