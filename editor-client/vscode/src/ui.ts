// The parts of the extension, put together. This is what a row in commands.ts works with.

import { commands, ProgressLocation, Uri, window, workspace } from "vscode";
import * as crew from "./crew.ts";
import { DIALOGS } from "./dialogs.ts";
import { Findings } from "./findings.ts";
import { Hub } from "./hub.ts";
import { install } from "./install.ts";
import { FixableError, showErrors } from "./notices.ts";
import { choosePanel, targetsOf } from "./picker.ts";
import * as prompts from "./prompts.ts";
import type { Action, RunSummary } from "./protocol.ts";
import * as pulls from "./pulls.ts";
import { Runs } from "./runs.ts";
import { type Arguments, type Name, type Result, Server } from "./server.ts";
import { type ChosenSession, chooseSession } from "./sessions.ts";
import { Status } from "./status.ts";
import { describeRun, STATUS_ICONS } from "./view/format.ts";
import { Viewer } from "./viewer.ts";

const WALKTHROUGH = "parley-lsp.parley#start";

/** Holds the extension's parts, and the prompts that several commands share. */
export class Ui {
  readonly prompts = prompts;
  readonly crew = crew;
  readonly pulls = pulls;
  readonly server: Server = new Server((name, args) => showErrors(() => this.run(name, args)));
  private readonly runs = new Runs(this.server);
  readonly status = new Status(this.server, this.runs);
  readonly findings = new Findings(this.server, this.runs);
  readonly hub = new Hub(this.server, (title) => this.chooseAgent(title));
  readonly viewer: Viewer;

  constructor(extension: Uri) {
    const assets = Uri.joinPath(extension, "dist");
    this.viewer = new Viewer(assets, this.server, this.runs, (name, args) => this.run(name, args));
  }

  /** Call a server command, with its dialogs. A run that it starts is shown. */
  async run<N extends Name>(name: N, given: Arguments<N>): Promise<Result<N>> {
    const dialog = DIALOGS[name];
    const args = { ...given, ...(await dialog?.before?.(given, this.server)) };
    // Gathering a large change takes seconds, before there is a run to show.
    const busy = { location: ProgressLocation.Window, title: "Parley is getting ready" };
    const result = await window.withProgress(busy, () => this.server.call(name, args));
    if (result && typeof result === "object" && "run" in result && !("status" in result)) {
      this.viewer.show(String(result.run));
    } else {
      void this.viewer.fetch(); // the command may have changed what it shows
    }
    this.findings.refresh();
    await dialog?.after?.(result, args);
    return result;
  }

  /** Run an action that the server offered. */
  act({ command, arguments: [args] }: Action): Promise<unknown> {
    return this.run(command as Name, args ?? {});
  }

  choosePanel(): Promise<void> {
    return choosePanel(this.server, () => this.status.refresh());
  }

  /** Ask which agent should continue a conversation. */
  async chooseAgent(title: string): Promise<string> {
    const lineup = await this.server.call("parley.agents", prompts.currentDocument());
    if (!lineup.resumers.length) {
      throw new FixableError("No agent that can take over a conversation is ready.", {
        "Show Agents": ["parley.ui.panel"],
      });
    }
    return prompts.pick(targetsOf(lineup, lineup.resumers), { title, ignoreFocusOut: true });
  }

  async chooseScope(title: string, placeHolder: string): Promise<Arguments<"parley.review">> {
    const { uri } = prompts.currentDocument();
    const choices: prompts.Choice<Arguments<"parley.review">>[] = [
      ...(uri ? [{ label: "The selection, or this file", value: prompts.selection() }] : []),
      { label: "Uncommitted changes", value: { uri, scope: "uncommitted" } },
      { label: "Staged changes", value: { uri, scope: "staged" } },
      { label: "The branch", value: { uri, scope: "branch" } },
    ];
    const chosen = await prompts.pick(choices, { title, placeHolder });
    return chosen.scope === "branch" ? this.chooseBase(title) : chosen;
  }

  /** Ask for a base, and return the arguments that review the branch since then. */
  async chooseBase(title: string): Promise<Arguments<"parley.review">> {
    const where = prompts.currentDocument();
    const branches = await this.server.call("parley.bases", where);
    const choices = [
      ...branches.map((value) => ({ label: `$(git-branch) ${prompts.escapeLabel(value)}`, value })),
      { label: "A tag or a commit…", value: null, alwaysShow: true },
    ];
    const placeHolder = "Which branch did this one leave?";
    const base =
      (await prompts.pick<string | null>(choices, { title, placeHolder })) ??
      (await prompts.input({ title, prompt: "Review all that has changed since this." })).trim();
    return { ...where, scope: "branch", base };
  }

  chooseSession(title: string, options?: { anywhere: boolean }): Promise<ChosenSession> {
    return chooseSession(this.server, title, options);
  }

  async openWalkthrough(): Promise<void> {
    const open = () => commands.executeCommand("workbench.action.openWalkthrough", WALKTHROUGH);
    await open();
    await open(); // at the first call, VS Code has not yet loaded extensions' walkthroughs
  }

  install(): Promise<void> {
    return install(this.server);
  }

  async showRun(run?: string): Promise<void> {
    const chosen = run ?? (await chooseRun(await this.pastRuns(), "Past Runs"));
    this.viewer.show(chosen, { takeFocus: true });
  }

  async deleteRun(): Promise<void> {
    const run = await chooseRun(await this.pastRuns(), "Delete which run?");
    await prompts.confirm("Delete this run, with its report and findings?", "Delete");
    await this.server.call("parley.delete", { run });
    this.viewer.close(run);
  }

  private pastRuns(): Promise<RunSummary[]> {
    return this.server.call("parley.runs", { all: true });
  }

  /** Return one of this window's runs in progress. It asks only if there are several. */
  async chooseRunning(title: string, kind?: RunSummary["kind"]): Promise<string> {
    const live = [...this.runs.live.values()].map(({ result }) => result).reverse();
    const [latest, ...others] = live.filter((run) => !kind || run.kind === kind);
    if (!latest) {
      throw new Error(kind ? `No ${kind} is running.` : "Nothing is running.");
    }
    return others.length ? chooseRun([latest, ...others], title) : latest.run;
  }

  async chooseFinding(
    list: "parley.findings" | "parley.dismissed",
  ): Promise<Arguments<"parley.restore">> {
    const where = prompts.currentDocument();
    const choices = (await this.server.call(list, where)).map((finding) => ({
      label: prompts.escapeLabel(finding.message),
      description: [workspace.asRelativePath(Uri.parse(finding.uri)), finding.start_line]
        .filter(Boolean)
        .join(":"),
      detail:
        finding.status === "changed" ? "Changed, not re-checked" : (finding.dismissal ?? undefined),
      value: finding.id,
    }));
    const placeHolder = choices.length ? "Which finding?" : "There are no such findings.";
    return { ...where, finding: await prompts.pick(choices, { placeHolder }) };
  }
}

function chooseRun(runs: RunSummary[], title: string): Promise<string> {
  const choices = runs.map((run) => ({
    label: `$(${STATUS_ICONS[run.status]}) ${prompts.escapeLabel(run.title)}`,
    description: describeRun(run),
    value: run.run,
  }));
  const placeHolder = runs.length ? "Newest first" : "Nothing has run in this workspace yet.";
  return prompts.pick(choices, { title, placeHolder });
}
