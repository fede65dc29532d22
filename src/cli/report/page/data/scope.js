// What the state means for the data: which trials pass the filter, how they rank, and which are charted.
import { state } from "../state.js";
import { allColumns } from "./columns.js";
import { matchesSearch, parseFilter } from "./filter.js";
import { inOrderOfMerit } from "./standing.js";
import { PALETTE_SIZE, colourAt, compareCells, groupBy, head, isSystem, metrics, trials } from "./trials.js";

/** @typedef {import("./trials.js").Trial} Trial */
/** @typedef {import("./trials.js").Metric} Metric */
/**
 * @typedef {object} Goal
 * @property {Metric} metric
 * @property {number} better 1 if higher is, -1 if lower is, and 0 if nobody has said
 * @property {string} point "last", "lowest" or "highest"
 * @property {(trial: Trial) => number | undefined} score
 */
/**
 * @typedef {object} Scope
 * @property {Goal} [goal] absent if nothing was logged
 * @property {Trial[]} ranked those that pass the filter, best first
 * @property {Trial[]} listed the same, in the table's order
 * @property {Trial[]} charted those of them that are selected, best first
 * @property {Set<string>} selected keys, also of trials that the filter hides
 * @property {Metric[]} metrics those that the search finds, the goal first
 * @property {string[]} mistakes in the filter
 */

export const CHARTED_AT_FIRST = 10;

export const currentScopeOfScore = () => state.point || (head.scores_best ? "best" : "last");

/** @returns {Goal | undefined} */
export function currentGoal() {
  const metric =
    metrics.find(({ name }) => name === state.goal) ?? metrics.find(({ name }) => name === head.goal) ?? metrics.at(0);
  if (!metric) return undefined;
  // Trials that logged nothing of their own have no best, unless the reader picks a system reading.
  const usual = isSystem(metric) && ![state.goal, head.goal].includes(metric.name) ? 0 : metric.better;
  const better = state.better === "max" ? 1 : state.better === "min" ? -1 : usual;
  const key = currentScopeOfScore() !== "best" || !better ? "last" : better > 0 ? "high" : "low";
  return { metric, better, point: key === "last" ? key : `${key}est`, score: (trial) => trial.results.get(metric.name)?.[key] };
}

/**
 * With no goal, the newest is first.
 * @type {(among: Trial[], goal: Goal | undefined) => Trial[]}
 */
const rank = (among, goal) => (goal?.better ? inOrderOfMerit(among, goal) : [...among].reverse());

/** @param {Trial[]} ranked */
function sorted(ranked) {
  const column = allColumns.find(({ key }) => key === state.sort.slice(1));
  if (!column) return ranked;
  const sign = state.sort.startsWith("-") ? -1 : 1;
  const rows = ranked.map((trial) => ({ trial, cell: column.cell(trial) }));
  for (const row of rows) if (Number.isNaN(row.cell?.number)) row.cell = undefined;
  rows.sort((a, b) => (a.cell && b.cell ? sign * compareCells(a.cell, b.cell) : Number(!a.cell) - Number(!b.cell)));
  return rows.map(({ trial }) => trial);
}

/**
 * The mean over seeds needs the unlucky seeds too.
 * @param {Trial[]} ranked
 */
function best(ranked) {
  if (!state.seeds) return ranked.slice(0, CHARTED_AT_FIRST);
  return [...groupBy(ranked, (trial) => trial.seedGroup).values()].slice(0, CHARTED_AT_FIRST).flat();
}

/**
 * Each line has the colour of its place. But those that are charted share out the palette, so that no two look alike.
 * @type {(lines: Trial[][], isCharted: (trial: Trial) => boolean) => void}
 */
function giveColours(lines, isCharted) {
  const charted = lines.map((members) => members.some(isCharted));
  let free = 0;
  lines.forEach((members, place) => {
    while (free < PALETTE_SIZE && charted[free]) free++;
    const colour = colourAt(place >= PALETTE_SIZE && charted[place] ? free++ : place);
    for (const trial of members) trial.colour = colour;
  });
}

/** @returns {Scope} */
export function currentScope() {
  const goal = currentGoal();
  const { passes, mistakes } = parseFilter(state.filter);
  const all = rank(trials, goal);
  const ranked = all.filter(passes);
  const chosen = state.show === "all" ? trials : best(ranked);
  const ticked = new Set(["", "all"].includes(state.show) ? chosen.map(({ key }) => key) : state.show.split("_"));
  const lines = [...groupBy(all, (trial) => (state.seeds ? trial.seedGroup : trial.key)).values()];
  // A mean is of all its seeds, whichever of them was ticked.
  const selected = new Set(lines.flatMap((line) => (line.some(({ key }) => ticked.has(key)) ? line.map(({ key }) => key) : [])));
  giveColours(lines, (trial) => selected.has(trial.key) && passes(trial));
  const found = metrics.filter(({ name }) => matchesSearch(state.search, name));
  found.sort((a, b) => Number(b === goal?.metric) - Number(a === goal?.metric));
  return {
    goal,
    ranked,
    listed: sorted(ranked),
    charted: ranked.filter(({ key }) => selected.has(key)),
    selected,
    metrics: found,
    mistakes,
  };
}
