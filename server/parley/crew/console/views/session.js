// One session: what it is, its live transcript, and the box for speaking to it.

/** @import { CrewSession, Entry, Transcript } from "crew" */
import { call, Disconnected, newId } from "../api.js";
import { button, confirmed, form, SUBMIT_KEYS, submit } from "../controls.js";
import { h, render } from "../dom.js";
import { address, count, dollars, duration, revealed, stateBadge, when } from "../format.js";
import { rendered } from "../markdown.js";
import { heading } from "../panes.js";
import { askList } from "./asks.js";
import { changeList } from "./changes.js";

const ENTRIES_AT_FIRST = 200;
const ENTRIES_EARLIER = 1000;

/** @param {string} id */
export function session(id) {
  const head = h("div", { class: "summary" });
  const plan = h("summary");
  const todos = h("ul");
  const todoBox = h("details", { class: "todos", open: true, hidden: true }, plan, todos);
  const log = h("div", { role: "log", "aria-label": "Transcript" });
  const draft = h("div", { class: "draft" });
  const asks = askList({ hasOrigin: false });
  const changes = changeList(id);
  const earlier = button("", showEarlier, { hidden: true });
  const content = h("div", {}, earlier, log, draft, changes.element, asks.element);
  const scroller = h("div", { class: "transcript", tabindex: 0 }, content);
  const message = h("textarea", {
    required: true,
    "aria-label": "Message",
    placeholder: `Message (${SUBMIT_KEYS} sends)`,
  });
  const composer = form(send, message, submit("Send"));
  const element = h("div", { class: "session", hidden: true }, head, todoBox, scroller, composer);
  /** @type {Entry[]} fetched, but older than those on the page */
  let unshown = [];
  let last = 0;
  /** @type {Map<Entry, HTMLElement>} */
  const events = new Map();

  const isAtEnd = () => scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < 30;
  const toEnd = () => scroller.scrollTo(0, scroller.scrollHeight);
  // A browser forgets the place in an element that leaves the page, as this does with its view.
  let place = Infinity;
  scroller.onscroll = () => {
    place = isAtEnd() ? Infinity : scroller.scrollTop;
  };
  const returnToPlace = () => scroller.scrollTo(0, Math.min(place, scroller.scrollHeight));
  new ResizeObserver(returnToPlace).observe(scroller);

  // The same words typed afresh are a new message, so the id goes with the typing.
  let messageId = newId();
  message.oninput = () => {
    messageId = newId();
  };

  async function send() {
    await call("Send", { session: id, text: message.value, id: messageId }).catch((error) => {
      if (!(error instanceof Disconnected)) throw error;
      throw new Error("No reply came, so it may have arrived. Send it again: it counts only once.");
    });
    message.value = "";
    toEnd();
  }

  function labelEarlier() {
    earlier.hidden = !unshown.length;
    render(earlier, `Show earlier (${unshown.length.toLocaleString("en")})`);
  }

  async function showEarlier() {
    const elements = await entryElements(unshown.slice(-ENTRIES_EARLIER));
    const fromEnd = scroller.scrollHeight - scroller.scrollTop;
    unshown = unshown.slice(0, -ENTRIES_EARLIER);
    log.prepend(...elements);
    labelEarlier();
    scroller.scrollTop = scroller.scrollHeight - fromEnd;
  }

  async function refresh() {
    /** @type {Entry[]} */
    const news = [];
    let shown;
    do {
      shown = await call("Show", { session: id, after: news.at(-1)?.number ?? last });
      news.push(...shown.entries);
    } while (shown.more);
    if (!last) unshown = news.splice(0, news.length - ENTRIES_AT_FIRST);
    const elements = await entryElements(news);
    for (const [index, entry] of news.entries()) {
      if (entry.kind === "event" && elements[index]) events.set(entry, elements[index]);
      last = entry.number;
    }

    const selection = getSelection();
    const isSelected = selection?.type === "Range" && scroller.contains(selection.anchorNode);
    const follows = isAtEnd() && !isSelected && !asks.element.contains(document.activeElement);
    element.hidden = false;
    render(head, summary(shown));
    showTodos(shown.session.todos);
    labelEarlier();
    log.append(...elements);
    draft.hidden = shown.session.state !== "Running";
    render(draft, shown.draft.trimStart());
    changes.show(shown.changes);
    asks.show(shown.asks);
    hideRepeats(shown.asks);
    if (follows) toEnd();
    else if (scroller.isConnected) place = scroller.scrollTop;
  }

  /** @param {Transcript["asks"]} open each has a card, so its entry would say it twice */
  function hideRepeats(open) {
    for (const [{ at, text }, entry] of events) {
      entry.hidden = open.some((ask) => at >= ask.at && text.startsWith(ask.text));
    }
  }

  /** @param {CrewSession["todos"]} all */
  function showTodos(all) {
    todoBox.hidden = !all.length;
    render(plan, `Todos: ${all.filter(({ done }) => done).length} of ${all.length} done`);
    const items = all.map(({ text, done }) => {
      const mark = h(
        "span",
        { role: "img", "aria-label": done ? "Done" : "Open" },
        done ? "✓" : "○",
      );
      return h("li", { class: done && "done" }, mark, text);
    });
    render(todos, items);
  }

  return { element, refresh };
}

/** @param {Transcript} transcript */
function summary({ session, used, is_at_work }) {
  const { id, parent, title } = session;
  const stop = () =>
    confirmed(
      {
        title: "Stop this session?",
        verb: "Stop",
        body: [h("p", {}, `“${title}” ends, with those below it. A message starts it again.`)],
      },
      () => call("Stop", { session: id }),
    );
  const remove = () =>
    confirmed(
      {
        title: "Delete this session?",
        verb: "Delete",
        body: [h("p", {}, `“${title}”, those below it and their transcripts go for good.`)],
      },
      async () => {
        await call("Delete", { session: id });
        location.hash = address("sessions");
      },
    );
  const facts = [
    `${session.persona}#${id}`,
    session.target,
    `${session.access} access`,
    session.thread,
    [count(used.turns, "turn"), duration(used.seconds), used.cost && dollars(used.cost)]
      .filter(Boolean)
      .join(", "),
    session.folder,
  ];
  return [
    heading(title, is_at_work ? button("Stop", stop) : !parent && button("Delete", remove)),
    h(
      "p",
      { class: "about" },
      stateBadge(session),
      facts.map((fact) => fact && h("span", {}, fact)),
      parent && h("a", { href: address("sessions", parent) }, "Parent"),
    ),
    session.note && h("p", { class: "note" }, session.note),
  ];
}

/** @param {Entry[]} entries */
async function entryElements(entries) {
  const prose = await rendered(entries.filter((e) => e.is_markdown).map((e) => e.text));
  return entries.map(({ kind, sender, why, text, at, is_markdown }) => {
    if (kind === "tool") return h("div", { class: "entry tool" }, revealed(text));
    const [, persona, id] = /^([\w-]+)#(\w+)$/.exec(sender) ?? [];
    const who =
      id && kind === "message"
        ? h("a", { href: address("sessions", id), title: sender }, persona)
        : h("span", { title: sender }, persona ?? revealed(sender));
    const reason = kind === "brief" ? `brief that ${why}` : why;
    const holdsAction = kind === "event" || why === "approval" || why === "denial";
    const about = [h("b", {}, who), h("span", {}, revealed(reason)), when(at)];
    return h(
      "article",
      { class: `entry ${kind}` },
      h("p", { class: "about" }, about),
      is_markdown ? prose.shift() : h("p", { class: "text" }, holdsAction ? revealed(text) : text),
    );
  });
}
