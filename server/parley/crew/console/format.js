// Formats states, times, amounts and messages for display.

/** @import { CrewSession } from "crew" */
import { h } from "./dom.js";
import { HIDDEN_CHARACTER } from "./hidden.js";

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
 * Replace each character that is invisible, or that reorders others, with its marked code.
 * @param {string} text
 */
export function revealHidden(text) {
  return text.split(HIDDEN_CHARACTER).map((part, index) => {
    if (index % 2 === 0) return part;
    const code = part.codePointAt(0)?.toString(16).toUpperCase().padStart(4, "0");
    return h("mark", {}, `U+${code}`);
  });
}

/**
 * Format one of Parley's own messages. Commands in backticks become code elements.
 * @param {unknown} message
 */
export function formatMessage(message) {
  const text = message instanceof Error ? message.message : String(message);
  return text.split("`").map((part, index) => (index % 2 ? h("code", {}, part) : part));
}

/** @param {Pick<CrewSession, "state" | "stopped">} session */
export function stateBadge({ state, stopped }) {
  return h("span", { class: `state ${state}` }, stopped ? "Stopped" : STATES[state]);
}

/**
 * Show the time if it is today, or else the day.
 * @param {number} seconds
 */
export function shortTime(seconds) {
  const date = new Date(seconds * 1000);
  const isToday = date.toDateString() === new Date().toDateString();
  return h("time", { title: fullTime(seconds) }, (isToday ? CLOCK : DAY).format(date));
}

/**
 * Format a date and time in the browser's time zone, with the zone's name.
 * @param {number} seconds
 */
export function fullTime(seconds) {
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
 * Format a number with its noun, as in "2 files".
 * @param {number} number
 * @param {string} noun
 */
export function count(number, noun) {
  return `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
}

/**
 * Return the URL fragment of a view, or of one item in it.
 * @param {string} section
 * @param {string} key
 */
export function hashFor(section, key = "") {
  return `#/${section}/${encodeURIComponent(key)}`;
}
