// From values to places on an axis. Any finite double may come, so nothing here loops over a range of values.
import { compareCells } from "../data/trials.js";
import { exponentText } from "../format.js";

/** @typedef {import("../data/trials.js").Cell} Cell */
/** @typedef {{place: number, text: string}} Tick */
/**
 * Places go from 0 to 1. `ticks` gives about that many.
 * @typedef {{place: (value: number) => number, valueAt: (place: number) => number, ticks: (count: number) => Tick[]}} Scale
 */

const OUTLIER_SPANS = 10;
const LOG_FROM_RATIO = 30;

/** @param {number} exponent */
const powerOfTen = (exponent) => Number(`1e${exponent}`);

/** @param {number} value */
function tickText(value) {
  const isExtreme = Math.abs(value) >= 1e6 || (value && Math.abs(value) < 1e-3);
  return isExtreme && exponentText(value).length <= String(value).length ? exponentText(value) : String(value);
}

/** @type {(low: number, high: number, count: number, leastStep?: number) => number[]} */
function roundValues(low, high, count, leastStep = 0) {
  const rough = Math.max(high / count - low / count, leastStep);
  const power = powerOfTen(Math.floor(Math.log10(rough)));
  const step = power * ([1, 2, 5].find((factor) => factor * power >= rough * 0.75) ?? 10);
  const digits = Math.min(Math.ceil(Math.log10(Math.max(-low, high) / power)) + 1, 17);
  if (!(digits > 0)) return [low, high];
  const values = Array.from({ length: 2 * count + 2 }, (_, index) =>
    Number(((Math.ceil(low / step) + index) * step).toPrecision(digits)),
  );
  return [...new Set(values)].filter((value) => value <= high);
}

/** @type {(low: number, high: number, count: number) => number[]} */
function logValues(low, high, count) {
  const [first, last] = [Math.log10(low), Math.log10(high)];
  if (last - first < 1) return roundValues(low, high, count);
  const factors = last - first > count / 2 ? [1] : last - first > count / 3 ? [1, 3] : [1, 2, 5];
  return roundValues(first - 1, last, count + 1, 1)
    .flatMap((exponent) => factors.map((factor) => Number(`${factor}e${exponent}`)))
    .filter((value) => value >= low && value <= high);
}

/**
 * @param {number[]} range
 * @param {{log?: boolean, margin?: number, whole?: boolean, seconds?: boolean}} options `margin` is a share of the range
 * @returns {Scale}
 */
export function scaleOver([least, greatest], { log = false, margin = 0, whole = false, seconds = false } = {}) {
  // Quarters, so that no difference overflows.
  const inward = log ? Math.log10 : (/** @type {number} */ value) => value / 4;
  /** @param {number} inner */
  const outward = (inner) =>
    Math.min(Math.max(log ? 10 ** inner : inner * 4, log ? Number.MIN_VALUE : -Number.MAX_VALUE), Number.MAX_VALUE);
  const span = inward(greatest) - inward(least);
  const pad = span > 0 ? span * margin : log ? 0.3 : Math.max(Math.abs(inward(least)) / 10, whole ? 0.25 : 0) || 0.25;
  const [start, end] = [inward(least) - pad, inward(greatest) + pad];
  const [low, high] = [outward(start), outward(end)];
  /** @param {number} value */
  const place = (value) => (log && value <= 0 ? -Infinity : (inward(value) - start) / (end - start));
  const [unit, suffix] = !seconds ? [1, ""] : high - low > 10800 ? [3600, "h"] : high - low > 180 ? [60, "m"] : [1, "s"];
  return {
    place,
    valueAt: (at) => outward(start + at * (end - start)),
    ticks: (count) =>
      (span <= 0
        ? [least / unit]
        : log
          ? logValues(low, high, count)
          : roundValues(low / unit, high / unit, count, Number(whole))
      ).map((value) => ({ place: place(value * unit), text: tickText(value) + suffix })),
  };
}

/** @type {(values: number[]) => number[]} */
export const rangeOf = (values) => [
  values.reduce((a, b) => Math.min(a, b), Infinity),
  values.reduce((a, b) => Math.max(a, b), -Infinity),
];

/**
 * A test for values that are not outliers. Those lie far from the shortest range that has two thirds of the values,
 * and far by the measure of a middling item too.
 * @type {(items: number[][], log: boolean) => (value: number) => boolean} an item is a value, or a curve's range
 */
export function usualAmong(items, log) {
  const inward = log ? Math.log10 : Number;
  const sorted = [...new Set(items.flat())].map(inward).sort((a, b) => a - b);
  const spans = items.map(([least, greatest = least]) => inward(greatest) - inward(least)).sort((a, b) => a - b);
  const reach = Math.ceil((sorted.length * 2) / 3) - 1;
  let [low, high] = [-Infinity, Infinity];
  for (let first = 0; reach > 0 && first + reach < sorted.length; first++) {
    if (sorted[first + reach] - sorted[first] < high - low) [low, high] = [sorted[first], sorted[first + reach]];
  }
  const allowed = Math.max(high - low, spans[(spans.length - 1) >> 1]) * OUTLIER_SPANS;
  return (value) => inward(value) >= low - allowed && inward(value) <= high + allowed;
}

/**
 * An axis for a parameter: numbers, on a log scale if they spread over decades, or else each value in a place of its own.
 * @type {(cells: Cell[]) => {scale: Scale, place: (cell: Cell) => number, kinds?: Cell[]}}
 */
export function axisForCells(cells) {
  const kinds = [...new Map(cells.map((cell) => [cell.exact, cell])).values()].sort(compareCells);
  if (kinds.length > 4 && kinds.every(({ number }) => number !== undefined)) {
    const range = rangeOf(kinds.map(({ number }) => Number(number)));
    const whole = kinds.every(({ number }) => Number.isInteger(number));
    const middle = Number(kinds[(kinds.length - 1) >> 1].number);
    const log = range[0] > 0 && range[1] / range[0] >= LOG_FROM_RATIO && middle < range[1] / 4;
    const scale = scaleOver(range, { log, margin: 0.05, whole });
    return { scale, place: ({ number }) => scale.place(Number(number)) };
  }
  const places = new Map(kinds.map(({ exact }, index) => [exact, (index + 0.5) / kinds.length]));
  /** @param {Cell} cell */
  const place = ({ exact }) => places.get(exact) ?? NaN;
  return {
    scale: { place: Number, valueAt: Number, ticks: () => kinds.map((cell) => ({ place: place(cell), text: cell.text })) },
    place,
    kinds,
  };
}

/**
 * An axis for results. `place` puts an outlier, or a value that cannot be drawn, at the nearer end, and NaN at the bad end.
 * @param {number[]} values
 * @param {{log: boolean, withOutliers: boolean, better: number}} options
 */
export function axisForScores(values, { log, withOutliers, better }) {
  const drawable = values.filter((value) => Number.isFinite(value) && (!log || value > 0));
  const usual = withOutliers
    ? drawable
    : drawable.filter(
        usualAmong(
          drawable.map((value) => [value]),
          log,
        ),
      );
  const scale = scaleOver(usual.length ? rangeOf(usual) : [1, 1], { log, margin: 0.1 });
  /** @param {number} value */
  const place = (value) => (Number.isNaN(value) ? Number(better <= 0) : Math.min(Math.max(scale.place(value), 0), 1));
  return { scale, place, isOff: (/** @type {number} */ value) => place(value) !== scale.place(value) };
}
