// The only markup that the console takes in: what the daemon has made of Markdown.

import { call } from "./api.js";
import { h } from "./dom.js";

const BATCH_CHARACTERS = 500_000; // within the daemon's limit on a request, however it is escaped
const BATCH_TEXTS = 1000;

/**
 * @param {string[]} texts
 * @param {string | null} page the wiki page that relative links start from
 * @returns {Promise<HTMLElement[]>}
 */
export async function rendered(texts, page = null) {
  /** @type {string[][]} */
  const batches = [];
  let size = Infinity;
  for (const text of texts) {
    size += text.length;
    if (size > BATCH_CHARACTERS || batches.at(-1)?.length === BATCH_TEXTS) {
      batches.push([text]);
      size = text.length;
    } else batches.at(-1)?.push(text);
  }
  const replies = await Promise.all(batches.map((texts) => call("Render", { texts, page })));
  return replies
    .flatMap(({ html }) => html)
    .map((innerHTML) => Object.assign(h("div", { class: "prose" }), { innerHTML }));
}
