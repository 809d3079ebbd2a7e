// Showing a place in the code, beside the run view and never over it.

import { type Range, TabInputWebview, type Uri, ViewColumn, window } from "vscode";

export async function reveal(uri: Uri, selection?: Range, { takeFocus = true } = {}) {
  const { activeTabGroup, all } = window.tabGroups;
  const showing = window.visibleTextEditors.find(({ document }) => `${document.uri}` === `${uri}`);
  const free = [activeTabGroup, ...all].find(
    ({ activeTab }) => !(activeTab?.input instanceof TabInputWebview),
  );
  const viewColumn = showing?.viewColumn ?? free?.viewColumn ?? ViewColumn.Beside;
  return window.showTextDocument(uri, { viewColumn, selection, preserveFocus: !takeFocus });
}
