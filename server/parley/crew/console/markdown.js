// The only markup that the console takes in: what the daemon has made of Markdown.

import { call } from "./api.js";
import { h } from "./dom.js";

const BATCH_CHARACTERS = 500_000; // within the daemon's limit on a request, however it is escaped

/**
 * @param {string[]} texts
 * @param {string | null} page the wiki page that relative links start from
 * @returns {Promise<HTMLElement[]>}
 */
export async function rendered(texts, page = null) {
  const batches = [];
  let size = Infinity;
  for (const text of texts) {
    size += text.length;
    if (size > BATCH_CHARACTERS) {
      batches.push([text]);
      size = text.length;
    } else batches.at(-1)?.push(text);
  }
  const replies = await Promise.all(batches.map((texts) => call("Render", { texts, page })));
  return replies
    .flatMap(({ html }) => html)
    .map((innerHTML) => Object.assign(h("div", { class: "prose" }), { innerHTML }));
}
