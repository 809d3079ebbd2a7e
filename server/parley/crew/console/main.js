// The console: shows the view that the address names, and refreshes it when the crew changes.

/** @import { View } from "./panes.js" */
import { call, takeToken } from "./api.js";
import { clearDisconnections, clearToastedError, isEdited, toast } from "./controls.js";
import { h, render } from "./dom.js";
import { address, worded } from "./format.js";
import { inbox } from "./views/inbox.js";
import { memories } from "./views/memories.js";
import { missions } from "./views/missions.js";
import { personas } from "./views/personas.js";
import { sessions } from "./views/sessions.js";
import { spending, warnings } from "./views/status.js";
import { wiki } from "./views/wiki.js";

const RETRY_MS = 1000;
const HIDDEN_MS = 3000;
const LEAST_REST_MS = 100;

const home = sessions();
/** @type {Map<string, View>} */
const views = new Map(
  Object.entries({
    Sessions: home,
    Inbox: inbox(),
    Personas: personas(),
    Missions: missions(),
    Wiki: wiki(),
    Memories: memories(),
  }),
);
const nav = h("nav", { "aria-label": "Views" });
const meters = h("div", { class: "spending", role: "group", "aria-label": "Last 24 hours" });
const banner = h("div", { class: "banner", role: "alert" });
const main = h("main");
/** @type {View} */
let shown = home;
let asks = 0;
/** @type {Map<View, string>} */
const lastOpen = new Map();

function drawNav() {
  document.title = asks ? `(${asks}) Parley crew` : "Parley crew";
  const links = [...views].map(([name, view]) => {
    const href = lastOpen.get(view) ?? address(name.toLowerCase());
    const link = { href, "aria-current": view === shown && "page" };
    const badge = h("b", { class: asks > 0 && "waiting", "aria-live": "polite" }, String(asks));
    return h("a", link, name, name === "Inbox" && [" ", badge]);
  });
  render(nav, links);
}

function route() {
  clearToastedError();
  const [, section, ...key] = location.hash.split("/");
  shown = [...views].find(([name]) => name.toLowerCase() === section)?.[1] ?? home;
  if (section) lastOpen.set(shown, location.hash);
  if (main.firstChild !== shown.element) main.replaceChildren(shown.element);
  // Unlike decodeURIComponent, this takes an address that was typed wrongly.
  shown.open?.(new URLSearchParams(`key=${key.join("/")}`).get("key") ?? "");
  drawNav();
  shown.refresh();
}

async function showStatus() {
  const status = await call("Status", {});
  clearDisconnections();
  asks = status.asks;
  drawNav();
  render(meters, spending(status));
  render(banner, warnings(status));
}

async function follow() {
  /** @type {number | null} */
  let after = null;
  for (;;) {
    let rest = RETRY_MS;
    try {
      // A browser has six connections to a host, so tabs out of sight must hold none.
      if (!document.hidden) after = (await call("Watch", { after })).revision;
      const began = performance.now();
      await Promise.all([showStatus(), document.hidden || shown.refresh()]);
      rest = document.hidden ? HIDDEN_MS : LEAST_REST_MS + performance.now() - began;
    } catch (error) {
      after = null;
      render(banner, h("p", { class: "problem" }, worded(error), " This page keeps trying."));
    }
    await new Promise((resume) => setTimeout(resume, Math.min(rest, HIDDEN_MS)));
  }
}

addEventListener("hashchange", ({ oldURL }) => {
  takeToken(oldURL);
  route();
});
// Personas and pages are files, and nothing announces an edit that is made elsewhere.
addEventListener("focus", () => shown.refresh());
addEventListener("beforeunload", (event) => {
  const hasEdits = (/** @type {View} */ view) => view.hasEdits?.() ?? isEdited(view.element);
  if ([...views.values()].some(hasEdits)) event.preventDefault();
});
addEventListener("keydown", (event) => {
  if (event.key !== "/" || document.activeElement?.matches("input, textarea, select")) return;
  const search = main.querySelector("input[type=search]");
  if (!(search instanceof HTMLElement)) return;
  event.preventDefault();
  search.focus();
});

const bar = h(
  "header",
  { class: "bar" },
  h("img", { src: "icon.svg", alt: "Parley" }),
  nav,
  meters,
);
document.body.append(bar, banner, main, toast);
takeToken(address("sessions"));
route();
follow();
