// The table of trials. Its headings and its column of names stay in place while the rest scrolls.
import { annotationColumns, factColumns, metricColumn, paramColumn } from "../data/columns.js";
import { differingParams, trials } from "../data/trials.js";
import { html, textWidth } from "../dom.js";
import { SIDEWAYS_PX, withRows } from "../lazy.js";
import { state } from "../state.js";
import { badges, button, chartBox, highlighting, tagChips, trialLink } from "../widgets.js";

/** @typedef {import("../data/columns.js").Column} Column */
/** @typedef {import("../data/trials.js").Trial} Trial */
/** @typedef {import("../data/scope.js").Scope} Scope */

const TABLE_ROW_HEIGHT = 32;
const MOST_METRIC_COLUMNS = 100;
const WIDEST = 280;
const variedParams = differingParams(trials);

/** @type {Map<string, number>} */
const widths = new Map();

/** @type {(column: Column, trial: Trial) => import("../dom.js").Child[]} */
function contentOf(column, trial) {
  if (column.key === "fact:status") return badges(trial);
  return column.key === "annotation:tags" ? tagChips(trial) : [column.cell(trial)?.text];
}

/**
 * Rows come and go, so the browser cannot work it out.
 * @param {Column} column
 */
function widthOf(column) {
  /** @param {Trial} trial */
  const textOf = (trial) =>
    column.key === "fact:name"
      ? `____${trial.label}`
      : contentOf(column, trial)
          .map((part) => (part instanceof Node ? `${part.textContent}___` : part || ""))
          .join("");
  if (!widths.has(column.key)) {
    const longest = trials.map(textOf).reduce((a, b) => (b.length > a.length ? b : a));
    widths.set(column.key, Math.min(Math.max(textWidth(longest, 13) * 1.1, textWidth(column.name, 13) + 14) + 24, WIDEST));
  }
  return widths.get(column.key) ?? WIDEST;
}

/** @param {Scope} scope */
function columnsFor({ metrics, goal }) {
  const [name, id, experiment, status, steps, time] = factColumns;
  const results = metrics.slice(0, MOST_METRIC_COLUMNS).map((metric) => metricColumn(metric.name));
  const first = results.splice(0, Number(metrics[0] === goal?.metric));
  const annotations = annotationColumns.filter((column) => trials.some(column.cell));
  const experiments = trials.some((trial) => trial.experiment !== trials[0].experiment) ? [experiment] : [];
  return [name, ...experiments, status, ...first, ...variedParams.map(paramColumn), ...annotations, steps, time, ...results, id];
}

/** @param {Column} column */
function heading({ key, name, kind }) {
  const order = state.sort === `+${key}` ? "ascending" : state.sort === `-${key}` && "descending";
  const sort = !order ? `+${key}` : order === "ascending" ? `-${key}` : "";
  return html(
    "div",
    { role: "columnheader", "aria-sort": order, class: kind },
    button(name, { sort }, { id: `sort-${key}`, title: name }),
  );
}

/** @type {(column: Column, place: number, trial: Trial) => HTMLElement} */
const cellOf = (column, place, trial) =>
  html(
    "div",
    {
      role: "cell",
      class: column.cell(trial)?.unread && "unread",
      "aria-colindex": place + 1,
      style: `grid-column: ${place + 1}`,
      title: column.cell(trial)?.exact,
    },
    contentOf(column, trial),
  );

/** @param {Scope} scope */
export function trialTable(scope) {
  const columns = columnsFor(scope);
  const [first, ...rest] = columns.map(widthOf);
  let edge = 0;
  const starts = [first, ...rest].map((width) => (edge += width) - width);
  /** @type {(place: number, left: number) => boolean} */
  const isNear = (place, left) => starts[place] > left - SIDEWAYS_PX - WIDEST && starts[place] < left + innerWidth + SIDEWAYS_PX;
  const body = html("div", { role: "rowgroup" });
  const style = `--columns: min(${first}px, 48vw) ${rest.join("px ")}px`;
  const table = html(
    "div",
    { id: "trials", role: "table", "aria-rowcount": scope.listed.length + 1, tabindex: 0, style },
    html("div", { role: "row", class: "headings" }, columns.map(heading)),
    body,
  );
  withRows(table, body, {
    count: scope.listed.length,
    height: TABLE_ROW_HEIGHT,
    make: (index, left) => {
      const trial = scope.listed[index];
      return html(
        "div",
        { role: "row", "aria-rowindex": index + 2, ...highlighting([trial]) },
        html("div", { role: "rowheader" }, chartBox(trial, scope.selected, "table"), trialLink(trial)),
        columns.map((column, place) => place > 0 && isNear(place, left) && cellOf(column, place, trial)),
      );
    },
  });
  const more = scope.metrics.length - MOST_METRIC_COLUMNS;
  return html(
    "section",
    { class: "card flush" },
    table,
    more > 0 &&
      html("p", { class: "footnote" }, `${more} more metrics do not fit this table. Search to see them; Curves has them all.`),
  );
}
