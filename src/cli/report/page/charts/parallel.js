// Parallel coordinates: a line for each trial, through its parameters to its score. Dragging on an axis edits the filter.
import { filterKeyFor } from "../data/columns.js";
import { keyOfTerm, quoted, termsOf } from "../data/filter.js";
import { fitted, svg } from "../dom.js";
import { change, state } from "../state.js";
import { onDrag } from "./frame.js";
import { axisForCells } from "./scale.js";
import { markOf, scoreAxis } from "./scatter.js";

/** @typedef {import("../data/trials.js").Trial} Trial */
/**
 * `place` is NaN for a trial that lacks the value. `terms` gives the filter on `key` for a range of places.
 * @typedef {{name: string, key: string, scale: import("./scale.js").Scale, place: (trial: Trial) => number,
 *   terms?: (low: number, high: number) => string[]}} Axis
 */

export const PARALLEL_HEIGHT = 340;
const [PLOT_TOP, PLOT_HEIGHT, LEAST_SPACING, MOST_TICKS] = [30, 296, 96, 16];

/** @type {(name: string, scale: import("./scale.js").Scale) => Axis["terms"]} */
const rangeTerms = (name, scale) => (low, high) => {
  const [least, greatest] = [scale.valueAt(low), scale.valueAt(high)];
  const digits = Math.min(Math.max(Math.ceil(Math.log10(Math.abs(least) / (greatest - least))) || 0, 0) + 3, 17);
  return [`${quoted(name)}>=${Number(least.toPrecision(digits))}`, `${quoted(name)}<=${Number(greatest.toPrecision(digits))}`];
};

/** @type {(name: string, all: Trial[]) => Axis} */
function paramAxis(name, all) {
  const { scale, place, kinds } = axisForCells(all.flatMap((trial) => trial.params.get(name) ?? []));
  const key = filterKeyFor("param", name);
  return {
    name,
    key,
    scale,
    place: (trial) => [trial.params.get(name)].map((cell) => (cell ? place(cell) : NaN))[0],
    terms: !kinds
      ? rangeTerms(key, scale)
      : (low, high) =>
          kinds.filter((cell) => place(cell) < low || place(cell) > high).map((cell) => `${quoted(key)}!=${quoted(cell.exact)}`),
  };
}

/** @param {number} place */
const heightOf = (place) => Math.round(PLOT_TOP + (1 - place) * PLOT_HEIGHT);

/** @type {(axis: Axis, x: number, spacing: number) => SVGElement} */
function drawAxis({ name, key, scale, terms }, x, spacing) {
  const ticks = scale.ticks(6);
  const selection = svg("rect", { class: "selection", x: x - 8, width: 16 });
  const grip = svg("rect", { class: "grip", x: x - 12, y: PLOT_TOP, width: 24, height: PLOT_HEIGHT });
  /** @param {MouseEvent} event */
  const measure = (event) => Math.min(Math.max(event.clientY - grip.getBoundingClientRect().top, 0), PLOT_HEIGHT);
  /** @param {string[]} own */
  const filterBy = (own) =>
    change({ filter: [...termsOf(state.filter).filter((term) => keyOfTerm(term) !== key), ...own].join(" ") });
  onDrag(grip, measure, (top, bottom, isDone) => {
    selection.setAttribute("y", String(PLOT_TOP + top));
    selection.setAttribute("height", String(bottom - top));
    if (isDone && terms) filterBy(terms(1 - bottom / PLOT_HEIGHT, 1 - top / PLOT_HEIGHT));
  });
  grip.addEventListener("dblclick", () => filterBy([]));
  return svg(
    "g",
    { "data-axis": name },
    svg("text", { class: "axis-name", x, y: 14, "text-anchor": "middle" }, fitted(name, spacing * 0.8), svg("title", {}, name)),
    svg("path", { class: "axis", d: `M${x + 0.5} ${PLOT_TOP}v${PLOT_HEIGHT}` }),
    ticks
      .filter((_, index) => index % Math.ceil(ticks.length / MOST_TICKS) === 0)
      .map(({ place, text }) =>
        svg(
          "text",
          { class: "haloed", x: x - 6, y: heightOf(place) + 4, "text-anchor": "end" },
          fitted(text, Math.min(x, spacing) - 8),
        ),
      ),
    terms && [selection, grip],
  );
}

/**
 * The axes are over `all`, so that they stay put while the filter narrows the trials to `scored`, which has the best first.
 * @type {(names: string[], all: Trial[], scored: Trial[], goal: import("../data/scope.js").Goal, width: number) => SVGElement}
 */
export function parallelPlot(names, all, scored, goal, width) {
  const [up, key] = [scoreAxis(all, goal), filterKeyFor("metric", goal.metric.name)];
  /** @type {Axis[]} */
  const axes = [
    ...names.map((name) => paramAxis(name, all)),
    {
      name: goal.metric.name,
      key,
      scale: up.scale,
      place: (trial) => up.place(Number(goal.score(trial))),
      terms: goal.point === "last" ? rangeTerms(key, up.scale) : undefined, // a filter goes by last values
    },
  ];
  const spacing = Math.max(width / axes.length, LEAST_SPACING);
  /** @param {number} index */
  const xOf = (index) => Math.round((index + 0.5) * spacing);
  /** @param {Trial} trial */
  const pathOf = (trial) =>
    axes
      .map((axis) => heightOf(axis.place(trial)))
      .map((y, index, ys) => {
        const [x, bend] = [xOf(index), Math.round(xOf(index) - spacing / 2)];
        return Number.isNaN(y)
          ? ""
          : index && !Number.isNaN(ys[index - 1])
            ? `C${bend} ${ys[index - 1]} ${bend} ${y} ${x} ${y}`
            : `M${x} ${y}h0`;
      })
      .join("");
  const passing = new Set(scored);
  /** @param {number} rank */
  const shadeOf = (rank) =>
    `color-mix(in oklab, var(--worst) ${Math.round(100 * Math.sqrt(rank / scored.length))}%, var(--best))`;
  return svg(
    "svg",
    {
      class: "chart parallel",
      width: spacing * axes.length,
      height: PARALLEL_HEIGHT,
      role: "img",
      "aria-label": "Parallel coordinates",
    },
    svg("path", {
      class: "filtered-out",
      d: all
        .filter((trial) => !passing.has(trial))
        .map(pathOf)
        .join(""),
    }),
    scored
      .map((trial, rank) =>
        svg("path", {
          ...markOf(trial, goal, names),
          class: `strand ${rank ? "" : "best"}`,
          d: pathOf(trial),
          style: `color: ${goal.better ? shadeOf(rank) : trial.colour}`,
        }),
      )
      .reverse(),
    axes.map((axis, index) => drawAxis(axis, xOf(index), spacing)),
  );
}
