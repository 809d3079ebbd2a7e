// Has the daemon render Markdown. Its replies are the only HTML that the console inserts.

import { call } from "./api.js";
import { h } from "./dom.js";

const BATCH_CHARACTERS = 500_000; // within the daemon's limit on a request, however it is escaped
const BATCH_TEXTS = 1000;

/**
 * Render each text as an element, in as few requests as the daemon's limits allow.
 * @param {string[]} texts
 * @param {string | null} page the wiki page that relative links start from
 * @returns {Promise<HTMLElement[]>}
 */
export async function renderMarkdown(texts, page = null) {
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
