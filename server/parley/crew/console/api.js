// Calls the daemon's operations, and keeps the token that they need.

/** @import { Operations } from "crew" */

/** The daemon cannot be reached, or does not accept this tab's token. */
export class Disconnected extends Error {}

/** Nothing was saved, as it would have undone someone else's change. */
export class Conflict extends Error {}

const OTHER_TABS_WAIT_MS = 300;

// A new tab has no token, and a restart makes an old tab's token invalid, so tabs ask each other.
// In localStorage, the token could be read by the next program that serves a page on this port.
const otherTabs = new BroadcastChannel("token");
const invalidTokens = new Set([""]);
const ownToken = () => sessionStorage.getItem("token") ?? "";

/** @param {MessageEvent<string | null>} message another tab's token, or null to ask for ours */
otherTabs.onmessage = ({ data: offered }) => {
  if (!invalidTokens.has(ownToken())) {
    if (offered === null) otherTabs.postMessage(ownToken());
  } else if (offered && !invalidTokens.has(offered)) sessionStorage.setItem("token", offered);
};

/**
 * Move a token from the address bar to this tab's storage.
 * @param {string} address what the address bar shows instead
 */
export function takeToken(address) {
  const token = /^#token=([\w-]+)/.exec(location.hash)?.[1];
  if (!token) return;
  history.replaceState(null, "", address);
  sessionStorage.setItem("token", token);
}

/** Make an id for a request, so that the daemon can ignore a repeat of it. */
export function newId() {
  return crypto.randomUUID().slice(-10);
}

/**
 * Send a request to this page's server. Throws `Disconnected` if no reply comes.
 * @param {string} path
 * @param {string} body
 * @param {Record<string, string>} headers
 */
async function post(path, body, headers = {}) {
  try {
    const response = await fetch(path, { method: "POST", headers, body });
    return { status: response.status, text: await response.text() };
  } catch {
    throw new Disconnected("The crew is not answering. If it has stopped, run `parley crew up`.");
  }
}

/**
 * Whether the server on this port can prove that it has `token`. Once the daemon or an SSH tunnel
 * has stopped, any program can take the port.
 * @param {string} token
 */
async function serverHas(token) {
  if (!token) return false;
  const utf8 = new TextEncoder();
  const algorithm = { name: "HMAC", hash: "SHA-256" };
  const key = await crypto.subtle.importKey("raw", utf8.encode(token), algorithm, false, ["sign"]);
  const challenge = crypto.randomUUID();
  const signature = await crypto.subtle.sign("HMAC", key, utf8.encode(challenge));
  const { text } = await post("proof", challenge);
  return text === btoa(String.fromCharCode(...new Uint8Array(signature)));
}

/**
 * A token that the server has just proved it has: this tab's, or else another tab's.
 * @returns {Promise<string>}
 */
async function provenToken() {
  const token = ownToken();
  if (await serverHas(token)) {
    invalidTokens.delete(token);
    return token;
  }
  invalidTokens.add(token);
  otherTabs.postMessage(null);
  await new Promise((resume) => setTimeout(resume, OTHER_TABS_WAIT_MS));
  if (ownToken() !== token) return provenToken();
  throw new Disconnected(
    "This tab has no valid token: it changes at each start. Run `parley crew console`.",
  );
}

/**
 * Run one of the daemon's operations. Only the daemon is sent the token and the request.
 * @template {keyof Operations} Name
 * @param {Name} name
 * @param {Operations[Name]["takes"]} request
 * @returns {Promise<Operations[Name]["gives"]>}
 */
export async function call(name, request) {
  const headers = { Authorization: `Bearer ${await provenToken()}` };
  const { status, text } = await post(`api/${name}`, JSON.stringify(request), headers);
  if (status === 200) return JSON.parse(text);
  if (status === 413) throw new Error("That is too long to send. Shorten it.");
  const { cause, remedy } = JSON.parse(text);
  const message = `${cause} ${remedy}`.trim();
  throw status === 409 ? new Conflict(message) : new Error(message);
}
