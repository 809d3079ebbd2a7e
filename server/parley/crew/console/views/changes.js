// Each turn's changes to files, with their diff and an Undo button.

/** @import { ChangedTurn, TurnDiff } from "crew" */
import { call } from "../api.js";
import { button, buttonRow, confirmThen, showToast } from "../controls.js";
import { h, render } from "../dom.js";
import { count, revealHidden } from "../format.js";

const MAX_LINES = 5000;
/** @type {[RegExp, string][]} */
const LINE_KINDS = [
  [/^diff /, "file"],
  [/^@@/, "place"],
  [/^\+/, "added"],
  [/^-/, "removed"],
];

/** @param {string} session */
export function changeList(session) {
  const element = h("div", { class: "changes" });
  /** @type {Map<number, { about: string, card: HTMLDetailsElement }>} */
  const cards = new Map();

  /** @param {ChangedTurn[]} turns */
  function show(turns) {
    for (const turn of turns) {
      const about = JSON.stringify(turn);
      const old = cards.get(turn.turn);
      if (old?.about === about) continue;
      const card = turnCard(session, turn);
      card.open = old?.card.open ?? false;
      if (old) old.card.replaceWith(card);
      else element.append(card);
      cards.set(turn.turn, { about, card });
    }
  }

  return { element, show };
}

/**
 * Make the collapsible card of one turn. Its diff is fetched when the card is opened.
 * @param {string} session
 * @param {ChangedTurn} turn
 */
function turnCard(session, { turn, files, uncertain, left_out, undone }) {
  const total = count(new Set([...files, ...uncertain, ...left_out]).size, "file");
  const title = h("summary", {}, `Turn ${turn} changed ${total}${undone ? " (undone)" : ""}`);
  const body = h("div");
  const card = h("details", {}, title, body);
  card.ontoggle = () => {
    if (card.open)
      call("Diff", { session, turn }).then((it) => render(body, diffSections(it)), showToast);
  };
  return card;
}

/** @param {TurnDiff} found */
function diffSections(found) {
  const { diff, uncertain_diff, left_out } = found;
  return [
    diff && diffElement(diff),
    diff && !found.undone && buttonRow(button("Undo…", () => undo(found, false))),
    uncertain_diff && h("p", {}, "These changed while a command ran. They may be your own saves."),
    uncertain_diff && diffElement(uncertain_diff),
    uncertain_diff &&
      !found.uncertain_undone &&
      buttonRow(button("Undo with these…", () => undo(found, true))),
    left_out.length > 0 && h("p", {}, "Too large or too many to keep: ", fileNames(left_out)),
  ];
}

/** @param {string[]} files */
function fileNames(files) {
  return revealHidden(files.join(", "));
}

/** @param {string} diff */
function diffElement(diff) {
  const lines = diff.replace(/^index .*\n(--- .*\n\+\+\+ .*\n)?/gm, "").split(/\r?\n/);
  const shown = lines.slice(0, -1).slice(0, MAX_LINES);
  const rest = lines.length - 1 - shown.length;
  if (rest) shown.push(`@@ \`parley crew diff\` prints the other ${count(rest, "line")}.`);
  const rows = shown.map((line) => {
    const kind = LINE_KINDS.find(([start]) => start.test(line))?.[1];
    const text = line.replace(/^diff --git a\/(.*) b\/\1$/, "$1");
    return h("div", { class: kind }, revealHidden(text));
  });
  return h("pre", { class: "diff" }, rows);
}

/**
 * Open the dialog that undoes a turn.
 * @param {TurnDiff} found
 * @param {boolean} uncertain
 */
function undo({ session, turn, ...found }, uncertain) {
  const files = [...(found.undone ? [] : found.files), ...(uncertain ? found.uncertain : [])];
  const body = [
    h("p", {}, "Its changes are taken out of ", fileNames(files), ". Later edits stay."),
  ];
  confirmThen({ title: `Undo turn ${turn}?`, verb: "Undo", body }, () =>
    call("Undo", { session, turn, uncertain }),
  );
}
