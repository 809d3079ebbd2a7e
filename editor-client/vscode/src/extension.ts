// The extension's entry point: it registers the commands and starts the server.

import { commands, type ExtensionContext, window, workspace } from "vscode";
import { COMMANDS, PREFIX } from "./commands.ts";
import { provideDiffs } from "./diffs.ts";
import { showErrors } from "./notices.ts";
import { Ui } from "./ui.ts";
import { VIEW_TYPE } from "./viewer.ts";

let active: Ui | undefined;

export function activate(context: ExtensionContext): void {
  const ui = new Ui(context.extensionUri);
  const restart = () => showErrors(() => ui.server.restart());
  active = ui;
  context.subscriptions.push(
    ui.status,
    ui.findings,
    provideDiffs(ui.server),
    ...Object.entries(COMMANDS).map(([name, entry]) =>
      commands.registerCommand(PREFIX + name, (given) => showErrors(() => entry.run(ui, given))),
    ),
    window.registerWebviewPanelSerializer(VIEW_TYPE, ui.viewer),
    window.onDidChangeActiveTextEditor(() => ui.status.refresh()), // each folder has its panel
    window.onDidChangeActiveTextEditor(() => ui.findings.refresh()),
    window.onDidChangeWindowState(({ focused }) => focused && ui.status.refresh()),
    workspace.onDidGrantWorkspaceTrust(restart),
    workspace.onDidChangeConfiguration(async (change) => {
      if (change.affectsConfiguration("parley.server")) {
        await restart();
      } else if (change.affectsConfiguration("parley")) {
        await ui.server.settingsChanged();
      }
    }),
  );
  void restart();
}

export function deactivate(): Promise<void> | undefined {
  return active?.server.stop();
}
