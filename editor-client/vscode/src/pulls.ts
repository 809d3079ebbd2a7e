// Picking a pull request, and posting its review.

import {
  type Choice,
  confirm,
  currentDocument,
  escapeLabel,
  input,
  pick,
  pickMany,
} from "./prompts.ts";
import type { Arguments, Server } from "./server.ts";

export async function choosePull(server: Server): Promise<Arguments<"parley.review">> {
  const title = "Review a Pull Request";
  const pulls = await server.call("parley.pullRequests", currentDocument());
  const choices: Choice<number | null>[] = [
    ...pulls.map(({ number, title, author }) => ({
      label: `#${number} ${escapeLabel(title)}`,
      description: author,
      value: number,
    })),
    { label: "Another, by its number or URL…", value: null, alwaysShow: true },
  ];
  const pr = (await pick(choices, { title })) ?? (await input({ title, prompt: "Number or URL" }));
  return { ...currentDocument(), pr };
}

/** Ask which findings to post: of the shown run if it reviews a pull request, or the latest. */
export async function chooseFindingsToPost(
  server: Server,
  shownRun?: string,
): Promise<Arguments<"parley.postReview">> {
  const shown = shownRun ? await server.call("parley.result", { run: shownRun }) : undefined;
  const isPull = shown && "pull_request" in shown && shown.pull_request;
  const review = await server.call("parley.pullFindings", { run: isPull ? shownRun : null });
  const { run, findings, pull_request: pull } = review;
  if (!findings.length) {
    await confirm(`Post to #${pull.number}? ${review.summary}`, "Post");
    return { run };
  }
  const choices = findings.map(({ id, message, location, support }) => ({
    label: escapeLabel(message),
    description: location,
    detail: support,
    picked: true,
    value: id,
  }));
  const kept = await pickMany(choices, {
    title: `Post the Review of #${pull.number}`,
    placeHolder: "Untick a finding to drop it. OK posts the rest, as one comment",
    ignoreFocusOut: true,
  });
  return { run, without: findings.map(({ id }) => id).filter((id) => !kept.includes(id)) };
}
