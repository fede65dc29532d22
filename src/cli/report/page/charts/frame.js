// A chart's axes and grid, with margins as wide as their labels need.
import { fitted, svg, textWidth } from "../dom.js";

/** @typedef {import("./scale.js").Scale} Scale */
/**
 * `x` and `y` turn places on the axes into pixels within `area`, which clips what is put in it. `over` does not.
 * @typedef {{root: SVGSVGElement, area: SVGSVGElement, over: SVGGElement, width: number, height: number,
 *   x: (place: number) => number, y: (place: number) => number, corner: () => {x: number, y: number},
 *   pointer: (event: MouseEvent) => {x: number, y: number}}} Frame `corner` is where `area` starts in the window
 */

export const CHART_HEIGHT = 220;
const [TOP, RIGHT, BOTTOM, GAP] = [8, 8, 22, 8];
const FAR = 20; // a browser gives up on a path whose points are too far outside

/** @param {number} place */
const bounded = (place) => Math.min(Math.max(place, -FAR), FAR);

/** @type {(ticks: import("./scale.js").Tick[], left: number, width: number, y: number) => SVGElement[]} */
function labelsBelow(ticks, left, width, y) {
  let taken = -Infinity;
  return ticks.flatMap(({ place, text }) => {
    const shown = Number.isNaN(Number(text)) ? fitted(text, Math.max(width / ticks.length - GAP, 48)) : text;
    const half = textWidth(shown) / 2;
    const x = Math.max(Math.min(left + place * width, left + width + RIGHT - half - 1), half + 1);
    if (x - half < taken + GAP) return [];
    taken = x + half;
    return [svg("text", { class: "x-tick", x, y, "text-anchor": "middle" }, shown)];
  });
}

/** @type {(label: string, size: {width: number, height?: number}, across: Scale, up: ?Scale) => Frame} */
export function frameFor(label, { width: wholeWidth, height: wholeHeight = CHART_HEIGHT }, across, up) {
  const height = wholeHeight - TOP - BOTTOM;
  const rows = up?.ticks(Math.round(height / 42)) ?? [];
  const left = Math.max(0, ...rows.map(({ text }) => textWidth(text))) + GAP + 2;
  const width = Math.max(wholeWidth - left - RIGHT, 1);
  const columns = across.ticks(Math.max(Math.round(width / 70), 2));
  /** @param {number} place */
  const x = (place) => Math.round(bounded(place) * width * 4) / 4;
  /** @param {number} place */
  const y = (place) => Math.round((1 - bounded(place)) * height * 4) / 4;
  /** @param {number} place */
  const rule = (place) => `M${left} ${Math.round(TOP + y(place)) + 0.5}h${width}`;
  const area = svg("svg", { x: left, y: TOP, width, height });
  const over = svg("g", { transform: `translate(${left} ${TOP})` });
  const root = svg(
    "svg",
    { class: "chart", width: wholeWidth, height: wholeHeight, role: "img", "aria-label": label },
    svg("path", { class: "grid", d: rows.map(({ place }) => rule(place)).join("") }),
    svg("path", {
      class: "axis",
      d: rule(0) + columns.map(({ place }) => `M${Math.round(left + x(place)) + 0.5} ${TOP + height}v4`).join(""),
    }),
    rows.map(({ place, text }) =>
      svg("text", { class: "y-tick", x: left - GAP, y: TOP + y(place) + 4, "text-anchor": "end" }, text),
    ),
    labelsBelow(columns, left, width, wholeHeight - 5),
    area,
    over,
  );
  const corner = () => {
    const box = root.getBoundingClientRect();
    return { x: box.left + left, y: box.top + TOP };
  };
  /** @param {MouseEvent} event */
  const pointer = (event) => ({ x: Math.min(Math.max(event.clientX - corner().x, 0), width), y: event.clientY - corner().y });
  return { root, area, over, width, height, x, y, corner, pointer };
}

/**
 * The outline of a mark for a value that has no place: a cross for NaN, or else an arrow to where it would be.
 * @type {(x: number, y: number, value: number, isAbove: boolean) => string}
 */
export const offMark = (x, y, value, isAbove) =>
  Number.isNaN(value) ? `M${x - 3.5} ${y - 3.5}l7 7m0 -7l-7 7` : `M${x - 4} ${y + (isAbove ? 3 : -3)}h8l-4 ${isAbove ? -7 : 7}z`;

/**
 * Reports a drag that starts on `element`, as two positions that `measure` gives.
 * @param {Element} element
 * @param {(event: MouseEvent) => number} measure
 * @param {(low: number, high: number, isDone: boolean) => void} report
 */
export function onDrag(element, measure, report) {
  const LEAST_PX = 5;
  /** @type {number | undefined} */
  let start;
  /** @param {Event} raw */
  const listener = (raw) => {
    const event = /** @type {PointerEvent} */ (raw);
    if (event.type === "pointerdown" && event.button === 0) {
      start = measure(event);
      element.setPointerCapture(event.pointerId);
    }
    if (start === undefined) return;
    const now = event.type === "pointercancel" ? start : measure(event);
    if (Math.abs(now - start) < LEAST_PX) report(start, start, false);
    else report(Math.min(start, now), Math.max(start, now), event.type === "pointerup");
    if (event.type === "pointerup" || event.type === "pointercancel") start = undefined;
  };
  for (const type of ["pointerdown", "pointermove", "pointerup", "pointercancel"]) element.addEventListener(type, listener);
}
