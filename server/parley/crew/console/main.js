// The console: shows the view that the URL names, and refreshes it when the crew changes.

/** @import { View } from "./panes.js" */
import { call, takeToken } from "./api.js";
import { clearDisconnections, clearToastedError, isEdited, toast } from "./controls.js";
import { h, render } from "./dom.js";
import { formatMessage, hashFor } from "./format.js";
import { inbox } from "./views/inbox.js";
import { memories } from "./views/memories.js";
import { missions } from "./views/missions.js";
import { personas } from "./views/personas.js";
import { sessions } from "./views/sessions.js";
import { usageMeters, warnings } from "./views/status.js";
import { wiki } from "./views/wiki.js";

const RETRY_MS = 1000;
const HIDDEN_MS = 3000;
const MIN_PAUSE_MS = 100;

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
let currentView = home;
let openAsks = 0;
/** @type {Map<View, string>} */
const lastOpen = new Map();

function drawNav() {
  document.title = openAsks ? `(${openAsks}) Parley crew` : "Parley crew";
  const links = [...views].map(([name, view]) => {
    const href = lastOpen.get(view) ?? hashFor(name.toLowerCase());
    const link = { href, "aria-current": view === currentView && "page" };
    const badge = h(
      "b",
      { class: openAsks > 0 && "waiting", "aria-live": "polite" },
      String(openAsks),
    );
    return h("a", link, name, name === "Inbox" && [" ", badge]);
  });
  render(nav, links);
}

/** Show the view, and the item in it, that the URL fragment names. */
function route() {
  clearToastedError();
  const [, section, ...key] = location.hash.split("/");
  currentView = [...views].find(([name]) => name.toLowerCase() === section)?.[1] ?? home;
  if (section) lastOpen.set(currentView, location.hash);
  if (main.firstChild !== currentView.element) main.replaceChildren(currentView.element);
  // Unlike decodeURIComponent, this does not throw on a mistyped URL.
  currentView.open?.(new URLSearchParams(`key=${key.join("/")}`).get("key") ?? "");
  drawNav();
  currentView.refresh();
}

async function showStatus() {
  const status = await call("Status", {});
  clearDisconnections();
  openAsks = status.asks;
  drawNav();
  render(meters, usageMeters(status));
  render(banner, warnings(status));
}

/** Refresh the page whenever the crew changes. Keeps trying while the daemon is down. */
async function followChanges() {
  /** @type {number | null} */
  let after = null;
  for (;;) {
    let pause = RETRY_MS;
    try {
      // A browser allows six connections to a host, so hidden tabs must not hold one open.
      if (!document.hidden) after = (await call("Watch", { after })).revision;
      const began = performance.now();
      await Promise.all([showStatus(), document.hidden || currentView.refresh()]);
      pause = document.hidden ? HIDDEN_MS : MIN_PAUSE_MS + performance.now() - began;
    } catch (error) {
      after = null;
      render(
        banner,
        h("p", { class: "problem" }, formatMessage(error), " This page keeps trying."),
      );
    }
    await new Promise((resume) => setTimeout(resume, Math.min(pause, HIDDEN_MS)));
  }
}

addEventListener("hashchange", ({ oldURL }) => {
  takeToken(oldURL);
  route();
});
// Personas and pages are files, and nothing announces an edit that is made elsewhere.
addEventListener("focus", () => currentView.refresh());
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
takeToken(hashFor("sessions"));
route();
followChanges();
