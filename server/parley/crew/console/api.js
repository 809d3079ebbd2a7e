// The daemon's operations, and the token that they need.

/** @import { Operations } from "crew" */

/** The daemon cannot be reached, or does not know this tab. */
export class Disconnected extends Error {}

/** Nothing was saved, as it would have undone someone else's change. */
export class Conflict extends Error {}

const ANSWER_MS = 300;

// A new tab has no token, and a restart outdates an old one's, so open tabs ask each other. Storage
// that outlasts them would give the token to whatever next serves a page on this port.
const tabs = new BroadcastChannel("token");
const refused = new Set([""]);
const ownToken = () => sessionStorage.getItem("token") ?? "";

/** @param {MessageEvent<string | null>} message another tab's token, or null to ask for ours */
tabs.onmessage = ({ data: offered }) => {
  if (!refused.has(ownToken())) {
    if (offered === null) tabs.postMessage(ownToken());
  } else if (offered && !refused.has(offered)) sessionStorage.setItem("token", offered);
};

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

/** An id by which the daemon knows a request that is repeated. */
export function newId() {
  return crypto.randomUUID().slice(-10);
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
  const token = ownToken();
  const response = await fetch(`api/${name}`, {
    method: "POST",
    headers: { Authorization: `Bearer ${token}` },
    body: JSON.stringify(request),
  }).catch(away);
  const body = await response.text().catch(away);
  if (response.status === 401) {
    refused.add(token);
    tabs.postMessage(null);
    await new Promise((resume) => setTimeout(resume, ANSWER_MS));
    if (!refused.has(ownToken())) return call(name, request);
    throw new Disconnected(
      "This tab has no valid token: it changes at each start. Run `parley crew console`.",
    );
  }
  if (response.ok) return JSON.parse(body);
  if (response.status === 413) throw new Error("That is too long to send. Shorten it.");
  const { cause, remedy } = JSON.parse(body);
  throw new (response.status === 409 ? Conflict : Error)(`${cause} ${remedy}`.trim());
}
