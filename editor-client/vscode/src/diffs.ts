// A file of a patch, in the editor's own diff view.

import { commands, type Disposable, Uri, workspace } from "vscode";
import { columnBesideRunView } from "./reveal.ts";
import type { Arguments, Result, Server } from "./server.ts";

const SCHEME = "parley-patch";

type PatchFile = Arguments<"parley.diff">;
type Side = keyof Result<"parley.diff">;

export function provideDiffs(server: Server): Disposable {
  return workspace.registerTextDocumentContentProvider(SCHEME, {
    provideTextDocumentContent: async ({ query }) => {
      const { side, ...file }: PatchFile & { side: Side } = JSON.parse(query);
      return (await server.call("parley.diff", file))[side];
    },
  });
}

export async function showDiff(file: PatchFile): Promise<void> {
  const uri = (side: Side) =>
    Uri.from({ scheme: SCHEME, path: `/${file.path}`, query: JSON.stringify({ ...file, side }) });
  const title = `${file.path} (${file.target})`;
  const where = { viewColumn: columnBesideRunView() };
  await commands.executeCommand("vscode.diff", uri("before"), uri("after"), title, where);
}
