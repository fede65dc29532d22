// From the stored curves to the lines of a chart: smoothing, and the mean over seeds.
import { state } from "../state.js";
import { samplesOf } from "./samples.js";
import { differingParams, groupBy, isSeed, trials } from "./trials.js";

/** @typedef {import("./trials.js").Trial} Trial */
/** @typedef {import("./samples.js").Sample} Sample */
/**
 * `low` and `high` are of its band. It has the sample that it shows, or else says how many seeds it is the mean of.
 * @typedef {{x: number, y: number, low: number, high: number, sample?: Sample, seeds?: number, isEstimate?: boolean}} Point
 */
/** @typedef {{label: string, colour: string, members: Trial[]}} Group the trials of one line */
/**
 * `broken` has what is not finite, and `odd` the ranks that stand apart in a single trial.
 * @typedef {Group & {points: Point[], broken: (Point & {trial: Trial})[], odd: import("./types.js").OddRank[]}} Line
 */

const MOST_POINTS_OF_A_MEAN = 2000;
const varied = differingParams(trials).filter((name) => !isSeed(name));

/**
 * An exponential moving average, corrected for its start at zero. A stretch counts as that many points at its mean,
 * and is drawn at its middle.
 * @type {(samples: Sample[], weight: number) => number[]}
 */
function smoothed(samples, weight) {
  let [average, total] = [0, 0];
  /** @type {(value: number, times: number) => number} */
  const add = (value, times) => {
    const added = (1 - weight ** times) / (1 - weight);
    total = total * weight ** times + added;
    if (value !== average) average = average * (1 - added / total) + value * (added / total);
    return average;
  };
  return samples.map(({ value, count }) => {
    const middle = add(value, Math.ceil(count / 2));
    add(value, Math.floor(count / 2));
    return middle;
  });
}

export const smoothingWeight = () => Math.min(Math.max(Number(state.smooth) || 0, 0), 0.999);

/** @type {(trial: Trial, place: number, most: number) => Pick<Line, "points" | "broken">} */
function curveOf(trial, place, most) {
  const { finite, broken } = samplesOf(trial, place, most);
  /** @type {(sample: Sample, y: number) => Point} */
  const pointOf = (sample, y) => ({
    x: state.x === "time" ? sample.seconds : (sample.step + sample.lastStep) / 2,
    y,
    low: state.ranks === "off" ? sample.low : sample.floor,
    high: state.ranks === "off" ? sample.high : sample.ceiling,
    sample,
  });
  const values = smoothingWeight() ? smoothed(finite, smoothingWeight()) : finite.map(({ value }) => value);
  const points = finite.map((sample, index) => pointOf(sample, values[index]));
  return {
    points: state.x === "time" ? points.sort((a, b) => a.x - b.x) : points,
    broken: broken.map((sample) => ({ ...pointOf(sample, sample.value), trial })),
  };
}

/**
 * The index of the first point at or after x, or else the count.
 * @type {(points: Point[], x: number) => number}
 */
export function firstFrom(points, x) {
  let [low, high] = [0, points.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (points[middle].x < x) low = middle + 1;
    else high = middle;
  }
  return low;
}

/**
 * Between two points it interpolates, but it gives nothing beyond the curve's ends.
 * @type {(points: Point[], x: number) => {y: number, isEstimate: boolean} | undefined}
 */
function valueAt(points, x) {
  const index = firstFrom(points, x);
  const after = points.at(index);
  if (after?.x === x) return { y: after.y, isEstimate: after.sample?.count !== 1 };
  if (!index || !after) return undefined;
  const before = points[index - 1];
  const share = (x - before.x) / (after.x - before.x);
  return { y: before.y * (1 - share) + after.y * share, isEstimate: true };
}

/** @type {(curves: Point[][], x: number) => Point} */
function meanAt(curves, x) {
  const mean = { x, y: 0, low: Infinity, high: -Infinity, seeds: 0, isEstimate: false };
  for (const points of curves) {
    const own = valueAt(points, x);
    if (!own) continue;
    mean.seeds++;
    mean.y += own.y / mean.seeds - mean.y / mean.seeds;
    mean.low = Math.min(mean.low, own.y);
    mean.high = Math.max(mean.high, own.y);
    if (own.isEstimate) mean.isEstimate = true;
  }
  return mean;
}

/** @type {(curves: Point[][]) => Point[]} */
function meanOfCurves(curves) {
  /** @type {Set<number>} */
  const places = new Set();
  for (const points of curves) for (const { x } of points) places.add(x);
  const stride = Math.ceil(places.size / MOST_POINTS_OF_A_MEAN);
  return [...places]
    .sort((a, b) => a - b)
    .filter((_, index) => index % stride === 0 || index === places.size - 1)
    .map((x) => meanAt(curves, x));
}

/** @type {(charted: Trial[]) => Group[]} */
export function groupsOf(charted) {
  if (!state.seeds) return charted.map((trial) => ({ label: trial.label, colour: trial.colour, members: [trial] }));
  return [...groupBy(charted, (trial) => trial.seedGroup).values()].map((members) => {
    const [first] = members;
    const settings = varied.filter((name) => first.params.has(name)).map((name) => `${name}=${first.params.get(name)?.text}`);
    const label = members.length > 1 ? `${settings.join(" ") || first.experiment} (${members.length} seeds)` : first.label;
    return { label, colour: first.colour, members };
  });
}

/**
 * Each trial's curve is thinned to about `most` points.
 * @type {(groups: Group[], metric: import("./trials.js").Metric, most: number) => Line[]}
 */
export function linesOf(groups, metric, most) {
  return groups
    .map((group) => {
      const curves = group.members.map((trial) => curveOf(trial, metric.place, most));
      const points = curves.length > 1 ? meanOfCurves(curves.map((curve) => curve.points)) : curves[0].points;
      const odd = curves.length > 1 ? [] : group.members[0].odd_ranks.filter((one) => one.metric === metric.name);
      return { ...group, points, broken: curves.flatMap((curve) => curve.broken), odd };
    })
    .filter((line) => line.points.length || line.broken.length);
}
