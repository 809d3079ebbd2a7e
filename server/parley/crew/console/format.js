// How values are shown.

/** @import { CrewSession } from "crew" */
import { h } from "./dom.js";
import { UNSEEN } from "./unseen.js";

/** @type {Record<CrewSession["state"], string>} */
export const STATES = {
  Running: "Running",
  Idle: "Idle",
  AwaitingHuman: "Awaiting you",
  AwaitingApproval: "Awaiting approval",
  AwaitingPeer: "Awaiting a peer",
  Dormant: "Dormant",
  Done: "Done",
};

const CLOCK = new Intl.DateTimeFormat(undefined, { timeStyle: "short" });
const DAY = new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric" });
const FULL = new Intl.DateTimeFormat(undefined, {
  year: "numeric",
  month: "short",
  day: "numeric",
  hour: "numeric",
  minute: "2-digit",
  timeZoneName: "short",
});

/**
 * `text`, with the code of each character that would be invisible or would reorder others.
 * @param {string} text
 */
export function revealed(text) {
  return text.split(UNSEEN).map((part, index) => {
    if (index % 2 === 0) return part;
    const code = part.codePointAt(0)?.toString(16).toUpperCase().padStart(4, "0");
    return h("mark", {}, `U+${code}`);
  });
}

/**
 * One of Parley's own messages, which quote commands in backticks.
 * @param {unknown} message
 */
export function worded(message) {
  const text = message instanceof Error ? message.message : String(message);
  return text.split("`").map((part, index) => (index % 2 ? h("code", {}, part) : part));
}

/** @param {Pick<CrewSession, "state" | "stopped">} session */
export function stateBadge({ state, stopped }) {
  return h("span", { class: `state ${state}` }, stopped ? "Stopped" : STATES[state]);
}

/**
 * The time if it is today's, or else the day.
 * @param {number} seconds
 */
export function when(seconds) {
  const date = new Date(seconds * 1000);
  const isToday = date.toDateString() === new Date().toDateString();
  return h("time", { title: moment(seconds) }, (isToday ? CLOCK : DAY).format(date));
}

/** @param {number} seconds */
export function moment(seconds) {
  return FULL.format(seconds * 1000);
}

/** @param {number} seconds */
export function duration(seconds) {
  if (seconds < 60) return `${Math.round(seconds)}s`;
  return seconds < 3600 ? `${Math.round(seconds / 60)}m` : `${+(seconds / 3600).toFixed(1)}h`;
}

/** @param {number} cost */
export function dollars(cost) {
  return `$${cost.toFixed(Number.isInteger(cost) ? 0 : 2)}`;
}

/**
 * @param {number} number
 * @param {string} noun
 */
export function count(number, noun) {
  return `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
}

/**
 * @param {string} section
 * @param {string} key
 */
export function address(section, key = "") {
  return `#/${section}/${encodeURIComponent(key)}`;
}
