// One session's pane: its summary, its live transcript and the message box.

/** @import { CrewSession, Entry, Transcript } from "crew" */
import { call, Disconnected, newId } from "../api.js";
import { button, confirmThen, form, SUBMIT_KEYS, submitButton } from "../controls.js";
import { h, render } from "../dom.js";
import {
  count,
  dollars,
  duration,
  hashFor,
  revealHidden,
  shortTime,
  stateBadge,
} from "../format.js";
import { renderMarkdown } from "../markdown.js";
import { heading } from "../panes.js";
import { askList } from "./asks.js";
import { changeList } from "./changes.js";

const FIRST_PAGE_SIZE = 200;
const EARLIER_PAGE_SIZE = 1000;

/** @param {string} id */
export function session(id) {
  const head = h("div", { class: "summary" });
  const plan = h("summary");
  const todos = h("ul");
  const todoBox = h("details", { class: "todos", open: true, hidden: true }, plan, todos);
  const log = h("div", { role: "log", "aria-label": "Transcript" });
  const draft = h("div", { class: "draft" });
  const asks = askList({ showsSession: false });
  const changes = changeList(id);
  const earlier = button("", showEarlier, { hidden: true });
  const content = h("div", {}, earlier, log, draft, changes.element, asks.element);
  const scroller = h("div", { class: "transcript", tabindex: 0 }, content);
  const message = h("textarea", {
    required: true,
    "aria-label": "Message",
    placeholder: `Message (${SUBMIT_KEYS} sends)`,
  });
  const composer = form(send, message, submitButton("Send"));
  const element = h("div", { class: "session", hidden: true }, head, todoBox, scroller, composer);
  /** @type {Entry[]} fetched, but older than those on the page */
  let olderEntries = [];
  let lastNumber = 0;
  /** @type {Map<Entry, HTMLElement>} */
  const events = new Map();

  const isAtEnd = () => scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < 30;
  const toEnd = () => scroller.scrollTo(0, scroller.scrollHeight);
  // A browser forgets an element's scroll position when the user switches to another view.
  let scrollPosition = Infinity;
  scroller.onscroll = () => {
    scrollPosition = isAtEnd() ? Infinity : scroller.scrollTop;
  };
  const restoreScroll = () => scroller.scrollTo(0, Math.min(scrollPosition, scroller.scrollHeight));
  new ResizeObserver(restoreScroll).observe(scroller);

  // The same words typed again are a new message, so any typing makes a new id.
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
    earlier.hidden = !olderEntries.length;
    render(earlier, `Show earlier (${olderEntries.length.toLocaleString("en")})`);
  }

  async function showEarlier() {
    const elements = await entryElements(olderEntries.slice(-EARLIER_PAGE_SIZE));
    const fromEnd = scroller.scrollHeight - scroller.scrollTop;
    olderEntries = olderEntries.slice(0, -EARLIER_PAGE_SIZE);
    log.prepend(...elements);
    labelEarlier();
    scroller.scrollTop = scroller.scrollHeight - fromEnd;
  }

  async function refresh() {
    /** @type {Entry[]} */
    const newEntries = [];
    let transcript;
    do {
      transcript = await call("Show", {
        session: id,
        after: newEntries.at(-1)?.number ?? lastNumber,
      });
      newEntries.push(...transcript.entries);
    } while (transcript.more);
    if (!lastNumber) olderEntries = newEntries.splice(0, newEntries.length - FIRST_PAGE_SIZE);
    const elements = await entryElements(newEntries);
    for (const [index, entry] of newEntries.entries()) {
      if (entry.kind === "event" && elements[index]) events.set(entry, elements[index]);
      lastNumber = entry.number;
    }

    const selection = getSelection();
    const isSelected = selection?.type === "Range" && scroller.contains(selection.anchorNode);
    const staysAtEnd = isAtEnd() && !isSelected && !asks.element.contains(document.activeElement);
    element.hidden = false;
    render(head, summary(transcript));
    showTodos(transcript.session.todos);
    labelEarlier();
    log.append(...elements);
    draft.hidden = transcript.session.state !== "Running";
    render(draft, transcript.draft.trimStart());
    changes.show(transcript.changes);
    asks.show(transcript.asks);
    hideRepeats(transcript.asks);
    if (staysAtEnd) toEnd();
    else if (scroller.isConnected) scrollPosition = scroller.scrollTop;
  }

  /**
   * Hide the log entry of each open question or approval, because its card shows the same.
   * @param {Transcript["asks"]} open
   */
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

/**
 * Show a session's title, state and usage, and its Stop or Delete button.
 * @param {Transcript} transcript
 */
function summary({ session, used, is_at_work }) {
  const { id, parent, title } = session;
  const stop = () =>
    confirmThen(
      {
        title: "Stop this session?",
        verb: "Stop",
        body: [h("p", {}, `“${title}” ends, with those below it. A message starts it again.`)],
      },
      () => call("Stop", { session: id }),
    );
  const remove = () =>
    confirmThen(
      {
        title: "Delete this session?",
        verb: "Delete",
        body: [h("p", {}, `“${title}”, those below it and their transcripts go for good.`)],
      },
      async () => {
        await call("Delete", { session: id });
        location.hash = hashFor("sessions");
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
      parent && h("a", { href: hashFor("sessions", parent) }, "Parent"),
    ),
    session.note && h("p", { class: "note" }, session.note),
  ];
}

/** @param {Entry[]} entries */
async function entryElements(entries) {
  const prose = await renderMarkdown(entries.filter((e) => e.is_markdown).map((e) => e.text));
  return entries.map(({ kind, sender, why, text, at, is_markdown }) => {
    if (kind === "tool") return h("div", { class: "entry tool" }, revealHidden(text));
    const [, persona, id] = /^([\w-]+)#(\w+)$/.exec(sender) ?? [];
    const who =
      id && kind === "message"
        ? h("a", { href: hashFor("sessions", id), title: sender }, persona)
        : h("span", { title: sender }, persona ?? revealHidden(sender));
    const reason = kind === "brief" ? `brief that ${why}` : why;
    const holdsAction = kind === "event" || why === "approval" || why === "denial";
    const about = [h("b", {}, who), h("span", {}, revealHidden(reason)), shortTime(at)];
    return h(
      "article",
      { class: `entry ${kind}` },
      h("p", { class: "about" }, about),
      is_markdown
        ? prose.shift()
        : h("p", { class: "text" }, holdsAction ? revealHidden(text) : text),
    );
  });
}
