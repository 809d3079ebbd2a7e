// Showing a place in the code, beside the run view and never over it.

import { type Range, TabInputWebview, type Uri, ViewColumn, window } from "vscode";

export async function reveal(uri: Uri, selection?: Range, { takeFocus = true } = {}) {
  const showing = window.visibleTextEditors.find(({ document }) => `${document.uri}` === `${uri}`);
  const viewColumn = showing?.viewColumn ?? columnBesideRunView();
  return window.showTextDocument(uri, { viewColumn, selection, preserveFocus: !takeFocus });
}

/** The first editor column that does not show a webview, or else a new one. */
export function columnBesideRunView(): ViewColumn {
  const { activeTabGroup, all } = window.tabGroups;
  const free = [activeTabGroup, ...all].find(
    ({ activeTab }) => !(activeTab?.input instanceof TabInputWebview),
  );
  return free?.viewColumn ?? ViewColumn.Beside;
}
