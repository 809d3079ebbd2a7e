// The editor tab that shows one run. src/view/ is the page inside it.

import { randomUUID } from "node:crypto";
import { Range, Uri, ViewColumn, type WebviewPanel, window } from "vscode";
import { showDiff } from "./diffs.ts";
import { messageOf, showErrors, tell } from "./notices.ts";
import type { RunNotification, RunView } from "./protocol.ts";
import { reveal } from "./reveal.ts";
import type { Runs } from "./runs.ts";
import type { Arguments, Name, Server } from "./server.ts";
import { capitalized } from "./view/format.ts";
import { ACTIONS, type PageState, type Request } from "./view/messages.ts";

export const VIEW_TYPE = "parley.run";
const REDRAW_MS = 60;
const POLL_MS = 1000;

/** Fetches a run, sends it to the page, and handles the page's requests. */
export class Viewer {
  /** The id of the run that is shown. */
  run: string | undefined;
  private panel: WebviewPanel | undefined;
  private view: RunView | undefined;
  private problem: string | undefined;
  private readonly commandsInFlight = new Set<Name>();
  private fetching = false;
  private outdated = false;
  private redraw: NodeJS.Timeout | undefined;
  private poll: NodeJS.Timeout | undefined;

  constructor(
    private readonly assets: Uri,
    private readonly server: Server,
    private readonly runs: Runs,
    private readonly act: (command: Name, args: Arguments<Name>) => Promise<unknown>,
  ) {
    runs.onDidChange((notification) => this.onRunEvent(notification));
    runs.onDidEnd(({ run, status, notes, summary }) => {
      if (status !== "cancelled" && !(run === this.run && this.panel?.visible)) {
        const level = status === "complete" ? "info" : "warning";
        tell(level, [...notes, summary].join(" "), { "Show Run": ["parley.ui.runs", run] });
      }
    });
    server.onDidChange(() => this.fetch());
    server.onDidChangeFindings(() => this.view?.result.kind === "review" && this.fetch());
  }

  show(run: string, { takeFocus = false } = {}): void {
    const where = { viewColumn: ViewColumn.Beside, preserveFocus: !takeFocus };
    this.run = run;
    if (this.panel) {
      const coversCode = this.panel.viewColumn === window.activeTextEditor?.viewColumn;
      this.panel.reveal(coversCode ? ViewColumn.Beside : this.panel.viewColumn, !takeFocus);
    } else {
      const options = { enableFindWidget: true, retainContextWhenHidden: true };
      this.attach(window.createWebviewPanel(VIEW_TYPE, "Parley", where, options));
    }
    void this.fetch();
  }

  close(run: string): void {
    if (run === this.run) {
      this.panel?.dispose();
    }
  }

  /** VS Code calls this for a tab that was open before a restart. */
  async deserializeWebviewPanel(panel: WebviewPanel, state?: { run?: string }): Promise<void> {
    if (this.panel || !state?.run) {
      panel.dispose();
      return;
    }
    this.run = state.run;
    this.attach(panel);
    void this.fetch();
  }

  private attach(panel: WebviewPanel): void {
    const { webview } = panel;
    const asset = (name: string) => webview.asWebviewUri(Uri.joinPath(this.assets, name));
    const nonce = randomUUID();
    const source = webview.cspSource;
    const policy = `default-src 'none'; script-src 'nonce-${nonce}'; style-src ${source}; font-src ${source}; base-uri 'none'; form-action 'none'`;
    this.panel = panel;
    panel.iconPath = Uri.joinPath(this.assets, "..", "media", "icon.png");
    webview.options = { enableScripts: true, localResourceRoots: [this.assets] };
    webview.html = `<!DOCTYPE html>
      <html lang="en">
        <head>
          <meta charset="utf-8">
          <meta http-equiv="Content-Security-Policy" content="${policy}">
          <link rel="stylesheet" href="${asset("style.css")}">
        </head>
        <body><script nonce="${nonce}" src="${asset("view.js")}"></script></body>
      </html>`;
    webview.onDidReceiveMessage((request: Request) => showErrors(() => this.handle(request)));
    panel.onDidDispose(() => {
      this.panel = this.run = this.view = this.problem = undefined;
    });
  }

  private async handle(request: Request): Promise<unknown> {
    if (request.type === "ready") {
      return this.draw();
    }
    if (request.type === "act") {
      const { command, args } = request;
      const stale = "run" in args && args.run !== this.run;
      return ACTIONS.includes(command) && !stale && this.actOnce(command, args);
    }
    if (request.type === "diff") {
      return this.run && showDiff({ run: this.run, target: request.target, path: request.path });
    }
    if (request.type === "choose") {
      const offered = this.view?.actions[request.finding];
      const action = offered?.find(({ title }) => title === request.title);
      return action && this.actOnce(action.command as Name, action.arguments[0] ?? {});
    }
    const uri = this.view?.files[request.path];
    const { line, endLine } = request;
    const selection = line
      ? new Range(line - 1, 0, (endLine ?? line) - 1, Number.MAX_SAFE_INTEGER)
      : undefined;
    return uri && reveal(Uri.parse(uri), selection);
  }

  /** Run a command unless it is in flight already, so that a double click starts one run. */
  private async actOnce(command: Name, args: Arguments<Name>): Promise<void> {
    if (!this.commandsInFlight.has(command)) {
      this.commandsInFlight.add(command);
      await this.act(command, args).finally(() => this.commandsInFlight.delete(command));
    }
  }

  private onRunEvent({ run, event, summary, result }: RunNotification): void {
    if (run === this.run && (event.type === "text" || event.type === "tool")) {
      this.redraw ??= setTimeout(() => this.draw(), REDRAW_MS);
    } else if (run === this.run) {
      if (result && this.view?.result.run === run) {
        this.view = { ...this.view, result, summary }; // or a redraw would show older replies
      }
      void this.fetch();
    }
  }

  /** Draw the run as the server has it now. Calls made during a fetch share the next one. */
  async fetch(): Promise<void> {
    this.outdated = true;
    if (this.fetching) {
      return;
    }
    this.fetching = true;
    clearTimeout(this.poll);
    while (this.outdated && this.run) {
      this.outdated = false;
      const fetched = await this.server.call("parley.view", { run: this.run }).catch(messageOf);
      if (typeof fetched === "string") {
        this.problem = fetched;
      } else {
        this.view = fetched;
        this.problem = undefined;
      }
      this.draw();
    }
    this.fetching = false;
    if (this.run && this.view?.result.status === "running" && !this.runs.live.has(this.run)) {
      this.poll = setTimeout(() => this.fetch(), POLL_MS); // another process owns it: no events
    }
  }

  private draw(): void {
    clearTimeout(this.redraw);
    this.redraw = undefined;
    const view = this.view?.result.run === this.run ? this.view : undefined;
    const live = this.runs.live.get(this.run ?? "");
    if (this.panel && (view || this.problem)) {
      this.panel.title = view ? `Parley: ${capitalized(view.result.kind)}` : "Parley";
      void this.panel.webview.postMessage({
        view,
        live,
        problem: this.problem,
      } satisfies PageState);
    }
  }
}
