// The usage meters and warnings above every view.

/** @import { CrewStatus } from "crew" */
import { h } from "../dom.js";
import { dollars, duration, formatMessage } from "../format.js";

/**
 * List each daily cap, with the amount used and a function that formats it.
 * @param {CrewStatus} status
 * @returns {[name: string, used: number, cap: number, shown: (amount: number) => string][]}
 */
function caps({ today, daily }) {
  return [
    ["turns", today.turns, daily.turns, String],
    ["time", today.seconds, daily.time, duration],
    ["cost", today.cost, daily.cost, dollars],
  ];
}

/** @param {CrewStatus} status */
export function usageMeters(status) {
  return caps(status).map(([name, value, max, shown]) => {
    const title = `The ${name} of the last 24 hours, against the daily cap`;
    return h(
      "div",
      { title },
      h("span", {}, `${name} `, h("b", {}, shown(value)), ` / ${shown(max)}`),
      h("progress", { value, max, class: value >= 0.8 * max && "high", "aria-label": title }),
    );
  });
}

/** @param {CrewStatus} status */
export function warnings(status) {
  const reached = caps(status)
    .filter(([, used, cap]) => used > 0 && used >= cap)
    .map(([name]) => `The daily cap on ${name} is reached. To go on now, raise \`[crew.daily]\`.`);
  const channels = Object.entries(status.channels)
    .filter(([, problem]) => problem)
    .map(([name, problem]) => `Channel ${name}: ${problem}`);
  return [...reached, ...channels].map((warning) => h("p", {}, formatMessage(warning)));
}
