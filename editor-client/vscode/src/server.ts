// The language server: starting it, keeping it alive and calling its commands.

import { homedir } from "node:os";
import { CancellationError, commands, EventEmitter, env, Uri, window, workspace } from "vscode";
import {
  DidChangeConfigurationNotification,
  ExecuteCommandRequest,
  LanguageClient,
  LSPErrorCodes,
  type ShowDocumentResult,
  State,
} from "vscode-languageclient/node";
import { locate } from "./locate.ts";
import { FixableError, messageOf } from "./notices.ts";
import { choose, input, type Question } from "./prompts.ts";
import type { Commands, InitializationOptions, RunNotification } from "./protocol.ts";
import { reveal } from "./reveal.ts";

export type Name = keyof Commands;
export type Arguments<N extends Name> = Commands[N]["arguments"];
export type Result<N extends Name> = Commands[N]["result"];

const INSTALL_BUTTONS: FixableError["buttons"] = { "Install…": ["parley.ui.install"] };
const LOCATE_BUTTONS: FixableError["buttons"] = {
  ...INSTALL_BUTTONS,
  "Set Path": [
    // On a remote machine, this setting is only listed among the remote settings.
    env.remoteName ? "workbench.action.openRemoteSettings" : "workbench.action.openSettings",
    { query: "parley.server.path" },
  ],
};
const RESTART_BUTTONS: FixableError["buttons"] = {
  Restart: ["parley.ui.restart"],
  "Show Log": ["parley.ui.log"],
};

/** The files that open rendered. A run's report opens as source, since the run view renders it. */
const OPENS_AS_PREVIEW = /\/reports\/(convert-plan|crew)-\w+\.md$/;

/** The full path of the `parley` command. */
export function serverProgram(): string {
  const chosen = workspace.getConfiguration("parley").get("server.path", "").trim();
  const program = locate(chosen || "parley");
  if (!program) {
    const cause = chosen
      ? `parley.server.path is "${chosen}", which is not the full path of a program.`
      : "Parley's server was not found on this machine.";
    throw new FixableError(cause, LOCATE_BUTTONS);
  }
  return program;
}

/** The connection to `parley lsp`. */
export class Server {
  readonly log = window.createOutputChannel("Parley", { log: true });
  private readonly changed = new EventEmitter<void>();
  private readonly notified = new EventEmitter<RunNotification>();
  private readonly diagnosed = new EventEmitter<void>();
  /** Fires when the server starts, stops or gets new settings. */
  readonly onDidChange = this.changed.event;
  readonly onRunEvent = this.notified.event;
  readonly onDidChangeFindings = this.diagnosed.event;
  private client: LanguageClient | undefined;
  private starting: Promise<unknown> = Promise.resolve();

  /** `intercept` gets the server's commands when code actions or key bindings invoke them. */
  constructor(private readonly intercept: (name: Name, args: Arguments<Name>) => unknown) {}

  get running(): boolean {
    return this.client?.isRunning() ?? false;
  }

  restart(): Promise<void> {
    const started = this.starting.then(() => this.stop()).then(() => this.start());
    this.starting = started.catch(() => {});
    return started.finally(() => this.changed.fire());
  }

  async stop(): Promise<void> {
    const client = this.client;
    this.client = undefined;
    await client?.dispose().catch((error) => this.log.warn(messageOf(error)));
  }

  async call<N extends Name>(command: N, args: Arguments<N>): Promise<Result<N>> {
    await this.starting;
    if (this.client?.state === State.Starting) {
      await this.client.start(); // it is coming back from a crash
    }
    if (!this.client?.isRunning()) {
      serverProgram(); // throws a clearer error if the program is missing
      throw new FixableError("Parley's server is not running.", RESTART_BUTTONS);
    }
    const params = { command, arguments: [args] };
    return this.client.sendRequest(ExecuteCommandRequest.type, params).catch((error) => {
      if (/extra, which is not installed/.test(messageOf(error))) {
        throw new FixableError(messageOf(error), INSTALL_BUTTONS);
      }
      // The server cancels a request when the user declines its question.
      throw error?.code === LSPErrorCodes.RequestCancelled ? new CancellationError() : error;
    });
  }

  /** The server asks for its settings again when it is told this. */
  async settingsChanged(): Promise<void> {
    if (this.running) {
      await this.client?.sendNotification(DidChangeConfigurationNotification.type, {
        settings: null,
      });
      this.changed.fire();
    }
  }

  private async start(): Promise<void> {
    const command = serverProgram();
    this.log.info(`Starting ${command} lsp`);
    const client: LanguageClient = new LanguageClient(
      "parley",
      "Parley",
      { command, args: ["lsp"], options: { cwd: homedir() } },
      {
        documentSelector: [{ scheme: "file" }, { scheme: "untitled" }],
        outputChannel: this.log,
        initializationOptions: {
          trusted: workspace.isTrusted,
          events: true,
          showReports: false,
          announceRuns: false,
          input: true,
          pick: true,
        } satisfies InitializationOptions,
        middleware: {
          executeCommand: (name, [args]) => this.intercept(name as Name, args ?? {}),
          window: {
            showDocument: async (params, token, show) => {
              if (params.selection) {
                const selection = client.protocol2CodeConverter.asRange(params.selection);
                await reveal(Uri.parse(params.uri), selection);
                return { success: true };
              }
              if (!OPENS_AS_PREVIEW.test(params.uri)) {
                return (await show(params, token)) as ShowDocumentResult;
              }
              await commands.executeCommand("markdown.showPreview", Uri.parse(params.uri));
              return { success: true };
            },
          },
          handleDiagnostics: (uri, diagnostics, show) => {
            show(uri, diagnostics);
            this.diagnosed.fire();
          },
        },
      },
    );
    client.onNotification("parley/run", (event: RunNotification) => this.notified.fire(event));
    client.onRequest("parley/input", (asked: { title: string; prompt: string }) =>
      input(asked).catch(() => null),
    );
    client.onRequest("parley/pick", (asked: Question) => choose(asked).catch(() => null));
    client.onDidChangeState(({ newState }) => {
      void commands.executeCommand("setContext", "parley.connected", newState === State.Running);
      if (newState !== State.Starting) {
        this.changed.fire();
      }
    });
    this.client = client;
    await client.start().catch((error) => {
      this.log.error(messageOf(error));
      throw new FixableError(`${command} did not start as Parley's server.`, {
        ...RESTART_BUTTONS,
        ...LOCATE_BUTTONS,
      });
    });
  }
}
