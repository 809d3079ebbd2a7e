// The picker of the agents' own past conversations, with a search and a preview.

import { CancellationError, TabInputText, ThemeIcon, Uri, window, workspace } from "vscode";
import { messageOf, showErrors } from "./notices.ts";
import { type Choice, currentDocument, escapeLabel, escapeRow } from "./prompts.ts";
import type { SessionInfo } from "./protocol.ts";
import type { Arguments, Server } from "./server.ts";
import { formatTime } from "./view/format.ts";

const SCHEME = "parley-session";
const TYPING_PAUSE_MS = 150;
const FOLDERS = { iconPath: new ThemeIcon("globe"), tooltip: "This folder, or all folders" };

export type ChosenSession = Arguments<"parley.sessions.resume">;

/** Ask for a session. `anywhere` offers other projects' too, so set it only to resume one. */
export async function chooseSession(
  server: Server,
  title: string,
  { anywhere = false } = {},
): Promise<ChosenSession> {
  const where = currentDocument();
  const chosen = ({ harness, id }: SessionInfo): ChosenSession => ({
    ...where,
    agent: harness,
    id,
  });
  const list = window.createQuickPick<Choice<SessionInfo>>();
  list.ignoreFocusOut = true; // the preview can take the focus, or be clicked to scroll it
  let all = false;
  let searchTimer: NodeJS.Timeout | undefined;
  const search = async () => {
    const asked = { ...where, all, query: list.value.trim() || null };
    const found = await server.call("parley.sessions.list", asked);
    if (asked.all === all && asked.query === (list.value.trim() || null)) {
      list.title = `${title}: ${all ? "all folders" : "this folder"}`;
      const none = `There are no sessions here.${anywhere && !all ? " The globe shows all folders." : ""}`;
      list.placeholder = found.length ? "Search what was said" : none;
      list.items = found.map((session) => escapeRow(choice(session, all)));
      list.busy = false;
    }
  };
  const searchSoon = () => {
    clearTimeout(searchTimer);
    list.busy = true;
    searchTimer = setTimeout(() => showErrors(search), TYPING_PAUSE_MS);
  };
  await search();
  list.buttons = anywhere ? [FOLDERS] : [];
  list.onDidChangeValue(searchSoon);
  list.onDidTriggerButton(() => {
    all = !all;
    searchSoon();
  });

  const previews = workspace.registerTextDocumentContentProvider(SCHEME, {
    provideTextDocumentContent: ({ query }) =>
      server
        .call("parley.sessions.preview", JSON.parse(query))
        .then(({ markdown }) => markdown, messageOf),
  });
  let showing: Promise<unknown> = Promise.resolve();
  list.onDidChangeActive(([active]) => {
    const query = active && JSON.stringify(chosen(active.value));
    const uri = Uri.from({ scheme: SCHEME, path: "Session preview.md", query });
    const show = () => window.showTextDocument(uri, { preview: true, preserveFocus: true });
    showing = showing.then(() =>
      active && active === list.activeItems[0] ? showErrors(show) : null,
    );
  });

  try {
    return await new Promise((resolve, reject) => {
      list.onDidAccept(() => {
        const [selected] = list.selectedItems;
        return selected && !list.busy && resolve(chosen(selected.value));
      });
      list.onDidHide(() => reject(new CancellationError()));
      list.show();
    });
  } finally {
    clearTimeout(searchTimer);
    list.dispose();
    await showing;
    const tabs = window.tabGroups.all.flatMap((group) => group.tabs);
    await window.tabGroups.close(
      tabs.filter(({ input }) => input instanceof TabInputText && input.uri.scheme === SCHEME),
      true,
    );
    previews.dispose();
  }
}

function choice(session: SessionInfo, withFolder: boolean): Choice<SessionInfo> {
  const size = `${Math.ceil(session.bytes / 1000).toLocaleString()} kB`;
  const facts = [session.harness, formatTime(session.updated_ms / 1000), session.branch, size];
  return {
    label: escapeLabel(session.title),
    description: [...facts, withFolder && session.cwd].filter(Boolean).join(" · "),
    detail: session.match ?? undefined,
    alwaysShow: true, // the server has done the matching
    value: session,
  };
}
