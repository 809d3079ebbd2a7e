// The daemon's operations, and the token that they need.

/** @import { Operations } from "crew" */

/** The daemon cannot be reached, or does not know this tab. */
export class Disconnected extends Error {}

/** Nothing was saved, as it would have undone someone else's change. */
export class Conflict extends Error {}

/**
 * Move a token from the address bar to this tab's storage.
 * @param {string} address what to show instead
 */
export function takeToken(address) {
  const token = /^#token=([\w-]+)/.exec(location.hash)?.[1];
  if (!token) return;
  history.replaceState(null, "", address);
  sessionStorage.setItem("token", token);
}

/**
 * @template {keyof Operations} Name
 * @param {Name} name
 * @param {Operations[Name]["takes"]} request
 * @returns {Promise<Operations[Name]["gives"]>}
 */
export async function call(name, request) {
  const away = () => {
    throw new Disconnected("The crew is not answering. If it has stopped, run `parley crew up`.");
  };
  const token = sessionStorage.getItem("token") ?? "";
  const response = await fetch(`api/${name}`, {
    method: "POST",
    headers: { Authorization: `Bearer ${token}` },
    body: JSON.stringify(request),
  }).catch(away);
  const body = await response.text().catch(away);
  // Tabs share the last token that worked: a new tab has none, and a restart outdates an old one's.
  const shared = localStorage.getItem("token");
  if (response.status === 401) {
    if (shared && shared !== token) {
      sessionStorage.setItem("token", shared);
      return call(name, request);
    }
    throw new Disconnected(
      "This tab has no valid token: it changes at each start. Run `parley crew console`.",
    );
  }
  if (shared !== token) localStorage.setItem("token", token);
  if (response.ok) return JSON.parse(body);
  if (response.status === 413) throw new Error("That is too long to send. Shorten it.");
  const { cause, remedy } = JSON.parse(body);
  throw new (response.status === 409 ? Conflict : Error)(`${cause} ${remedy}`.trim());
}
