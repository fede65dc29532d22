// Every metric's chart, in groups by the part of its name before the first slash.
import { curveCard } from "../charts/line_chart.js";
import { groupsOf } from "../data/lines.js";
import { groupBy, trials } from "../data/trials.js";
import { html } from "../dom.js";
import { changeEntry, entryOf } from "../state.js";
import { highlighting, menu, nothing, searchBox, slider, swatch, toggle } from "../widgets.js";

/** @typedef {import("../data/lines.js").Group} Group */

const hasSeeds = groupBy(trials, (trial) => trial.seedGroup).size < trials.length;

/** @param {Group[]} groups */
const legend = (groups) =>
  html(
    "div",
    { id: "legend" },
    groups.map(({ label, colour, members }) => html("span", { title: label, ...highlighting(members) }, swatch(colour), label)),
  );

/** @type {(prefix: string, metrics: import("../data/trials.js").Metric[], groups: Group[]) => HTMLElement} */
function section(prefix, metrics, groups) {
  const isClosed = Boolean(entryOf("closed", prefix));
  return html(
    "section",
    { class: "group", "data-group": prefix },
    html(
      "h2",
      {},
      html(
        "button",
        {
          id: `group-${prefix}`,
          "aria-expanded": String(!isClosed),
          click: () => changeEntry("closed", prefix, isClosed ? "" : "1"),
        },
        prefix || "Metrics",
        html("span", { class: "unit" }, String(metrics.length)),
      ),
    ),
    !isClosed &&
      html(
        "div",
        { class: "cards" },
        metrics.map((metric) => curveCard(metric, groups)),
      ),
  );
}

/** @type {import("../widgets.js").View} */
export const curvesView = {
  title: "Curves",
  controls: () => [
    searchBox("search", "Search metrics"),
    menu(
      "x",
      "The x axis",
      [
        ["", "By step"],
        ["time", "By time"],
      ],
      { also: { zoom: "" } },
    ),
    slider("smooth", "Smoothing", 0.99),
    toggle("log", "Log scale"),
    toggle("outliers", "Outliers"),
    trials.some((trial) => trial.world_size > 1) && toggle("ranks", "Range of ranks", ["off", ""]),
    hasSeeds && toggle("seeds", "Mean over seeds"),
  ],
  body: ({ charted, metrics }) => {
    if (!charted.length) return [nothing("No trial is selected.")];
    if (!metrics.length) return [nothing("No metric was found.")];
    const groups = groupsOf(charted);
    const sections = groupBy(metrics, ({ name }) => name.slice(0, Math.max(name.indexOf("/"), 0)));
    return [legend(groups), ...[...sections].map(([prefix, own]) => section(prefix, own, groups))];
  },
};
