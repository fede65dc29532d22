// How much a parameter has to do with where trials rank.
import { compareCells, groupBy, isSeed } from "./trials.js";

/** @typedef {import("./trials.js").Trial} Trial */

const FEWEST_TRIALS = 8;
const MOST_BINS = 5;
const TRIALS_PER_BIN = 4;

/** @param {number[]} values */
const meanOf = (values) => values.reduce((sum, value) => sum + value, 0) / values.length;

/** @param {number[]} values */
function squaresOf(values) {
  const mean = meanOf(values);
  return values.reduce((sum, value) => sum + (value - mean) ** 2, 0);
}

/**
 * Trials with one value go together. Many different numbers are cut into ranges with as many trials in each.
 * @type {(scored: Trial[], name: string) => Trial[][]}
 */
function binsOf(scored, name) {
  const cells = scored.flatMap((trial) => trial.params.get(name) ?? []).sort(compareCells);
  const firstPlaces = new Map(cells.map((cell, place) => /** @type {const} */ ([cell.exact, place])).reverse());
  const bins = Math.min(MOST_BINS, Math.floor(scored.length / TRIALS_PER_BIN));
  return [
    ...groupBy(scored, (trial) => {
      const cell = trial.params.get(name);
      if (cell?.number === undefined || firstPlaces.size <= MOST_BINS) return cell?.exact;
      return Math.floor(((firstPlaces.get(cell.exact) ?? 0) * bins) / cells.length);
    }).values(),
  ];
}

/**
 * The share of the variance of the ranks that lies between the parameter's bins, less what chance would put there
 * (epsilon squared). Ranks, so that one trial that diverged does not decide it. NaN if the trials are too few.
 * @type {(scored: Trial[], score: (trial: Trial) => number | undefined, name: string) => number}
 */
export function influenceOf(scored, score, name) {
  const ranks = new Map();
  for (const tied of groupBy(scored, score).values()) {
    const middle = ranks.size + tied.length / 2;
    for (const trial of tied) ranks.set(trial, middle);
  }
  // The seeds of one setting count once, at their mean rank. They are no new evidence about it.
  const settings = [...groupBy(scored, (trial) => (isSeed(name) ? trial.key : trial.seedGroup)).values()];
  const means = new Map(settings.map((seeds) => [seeds[0], meanOf(seeds.map((trial) => ranks.get(trial)))]));
  const bins = binsOf([...means.keys()], name);
  if (means.size < FEWEST_TRIALS || bins.length === means.size) return NaN;
  const within = bins.reduce((sum, bin) => sum + squaresOf(bin.map((trial) => Number(means.get(trial)))), 0);
  return Math.max(0, 1 - within / (means.size - bins.length) / (squaresOf([...means.values()]) / (means.size - 1)));
}
