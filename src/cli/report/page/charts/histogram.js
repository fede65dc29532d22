// A histogram at one step, in front of those of the other steps.
import { svg } from "../dom.js";
import { frameFor } from "./frame.js";
import { rangeOf, scaleOver } from "./scale.js";

/** @typedef {import("../data/types.js").Histogram} Histogram */

export const HISTOGRAM_HEIGHT = 150;
const BINS = 48;
const TAIL = 0.01;

/**
 * All but the tails, which would squeeze the rest into one bar.
 * @param {Histogram} histogram
 */
function bulkOf({ buckets, min, max, count: total }) {
  let below = 0;
  const bulk = buckets.filter(([, , count]) => {
    below += Number(count);
    return below > total * TAIL && below - Number(count) < total * (1 - TAIL);
  });
  return [Math.max(Number(bulk[0]?.[0] ?? min), Number(min)), Math.min(Number(bulk.at(-1)?.[1] ?? max), Number(max))];
}

/**
 * The stored buckets grow with their values, so each is spread over bins of one width.
 * @type {(histogram: Histogram, across: import("./scale.js").Scale) => number[]}
 */
function sharesOf({ buckets, min, max, count: total }, across) {
  const shares = Array(BINS).fill(0);
  for (const [lower, upper, count] of buckets.map((bucket) => bucket.map(Number))) {
    const [start, end] = [lower, upper].map((edge) => across.place(Math.min(Math.max(edge, Number(min)), Number(max))) * BINS);
    for (let bin = Math.max(Math.floor(start), 0); bin <= Math.min(end, BINS - 1); bin++) {
      shares[bin] += (count / total) * (end > start ? (Math.min(end, bin + 1) - Math.max(start, bin)) / (end - start) : 1);
    }
  }
  return shares;
}

/** @type {(name: string, shown: Histogram, all: Histogram[], colour: string, width: number) => SVGElement} */
export function histogramPlot(name, shown, all, colour, width) {
  const filled = all.filter(({ count }) => count > 0);
  const across = scaleOver(filled.length ? rangeOf(filled.flatMap(bulkOf)) : [0, 0], { margin: 0.02 });
  const own = sharesOf(shown, across);
  const tallest = Math.max(...own) * 1.15 || 1;
  const frame = frameFor(name, { width, height: HISTOGRAM_HEIGHT }, across, null);
  /** @param {number[]} shares */
  const outline = (shares) => shares.map((share, bin) => `${frame.x((bin + 0.5) / BINS)} ${frame.y(share / tallest)}`).join(" ");
  frame.area.append(
    svg(
      "g",
      { style: `color: ${colour}` },
      filled
        .filter((other) => other !== shown)
        .map((other) => svg("path", { class: "logged", d: `M${outline(sharesOf(other, across))}` })),
      own.map(
        (share, bin) =>
          share > 0 &&
          svg("rect", {
            class: "bar",
            x: frame.x(bin / BINS),
            width: Math.max(frame.width / BINS - 1, 1),
            y: Math.min(frame.y(share / tallest), frame.height - 1),
            height: frame.height,
          }),
      ),
    ),
  );
  return frame.root;
}
