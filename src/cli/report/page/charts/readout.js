// What the cursor says on a chart of curves. A value is never shown without the step that it is of.
import { firstFrom, smoothingWeight } from "../data/lines.js";
import { oddRankText } from "../data/troubles.js";
import { html, svg } from "../dom.js";
import { countText, durationText, numberText } from "../format.js";
import { state } from "../state.js";
import { swatch } from "../widgets.js";
import { rangeOf } from "./scale.js";
import { hideTooltip, showTooltip } from "./tooltip.js";

/** @typedef {import("../data/lines.js").Line} Line */
/** @typedef {import("../data/lines.js").Point} Point */
/** @typedef {import("./frame.js").Frame} Frame */
/** @typedef {import("./scale.js").Scale} Scale */

const MOST_ROWS = 12;

/**
 * A zoom makes the chart anew. This takes the keyboard's cursor over to the new one.
 * @type {{id: string, x: number} | undefined}
 */
let carried;

/** @param {number} rank */
const onRank = (rank) => (rank < 0 ? "" : ` on rank ${rank}`);

/** @param {number} x */
const whereText = (x) => (state.x === "time" ? durationText(x) : `step ${Math.round(x)}`);

/** @type {(points: Point[], x: number) => Point | undefined} */
const nearest = (points, x) =>
  points.reduce(
    (/** @type {Point | undefined} */ best, point) => (best && Math.abs(best.x - x) <= Math.abs(point.x - x) ? best : point),
    undefined,
  );

/** @type {(line: Line, x: number) => Point | undefined} */
function pointNear({ points, broken }, x) {
  const index = firstFrom(points, x);
  return nearest([...points.slice(Math.max(index - 1, 0), index + 1), ...broken], x);
}

/** @type {(point: Point, x: number) => string} */
function remarkOn({ sample, seeds, low, high, x: own }, x) {
  const elsewhere = own !== x && `at ${whereText(own)}`;
  if (!sample)
    return [
      elsewhere,
      `${smoothingWeight() ? "smoothed " : ""}mean of ${countText(seeds ?? 0, "seed")}`,
      `from ${numberText(low)} to ${numberText(high)}`,
    ]
      .filter(Boolean)
      .join(", ");
  const isSmoothed = smoothingWeight() > 0 && Number.isFinite(sample.value);
  if (sample.count > 1) return `${isSmoothed ? "smoothed, over" : "mean of"} steps ${sample.step} to ${sample.lastStep}`;
  return [
    elsewhere,
    state.x === "time" && `step ${sample.step}`,
    isSmoothed && `smoothed from ${numberText(sample.value)}`,
    low < high && `from ${numberText(low)}${onRank(sample.lowRank)} to ${numberText(high)}${onRank(sample.highRank)}`,
    !Number.isFinite(sample.value) && onRank(sample.highRank).trim(),
  ]
    .filter(Boolean)
    .join(", ");
}

/** @param {Point} point */
const extremesOf = ({ sample }) =>
  sample &&
  sample.count > 1 &&
  html(
    "p",
    { class: "extremes" },
    `lowest ${numberText(sample.low)} at step ${sample.lowStep}`,
    sample.lowRank >= 0 && ` (lowest on rank ${sample.lowRank})`,
    `, highest ${numberText(sample.high)} at step ${sample.highStep}`,
    sample.highRank >= 0 && ` (highest on rank ${sample.highRank})`,
  );

/** @type {(point: Point, step: number) => boolean} */
const holds = ({ sample }, step) => sample !== undefined && sample.step <= step && step <= sample.lastStep;

/** @type {(point: Point, x: number) => boolean} */
const covers = (point, x) => point.x === x || (state.x !== "time" && holds(point, x));

/**
 * Shows the values nearest to `wanted`, and returns their x. Of too many, it takes those nearest to `height`.
 * @param {{frame: Frame, cursor: Element, across: Scale, up: Scale, lines: Line[]}} chart
 * @param {number} wanted
 * @param {number} height
 */
function showValues({ frame, cursor, across, up, lines }, wanted, height) {
  const x =
    nearest(
      lines.flatMap((line) => pointNear(line, wanted) ?? []),
      wanted,
    )?.x ?? wanted;
  const candidates = lines.flatMap((line) => {
    const point = pointNear(line, x);
    return point ? [{ line, point, distance: Math.abs(frame.y(up.place(point.y)) - height) || 0 }] : [];
  });
  const rows = candidates
    .sort((a, b) => Number(covers(b.point, x)) - Number(covers(a.point, x)) || a.distance - b.distance)
    .slice(0, MOST_ROWS);
  const [closest] = rows;
  rows.sort((a, b) => Number(covers(b.point, x)) - Number(covers(a.point, x)) || b.point.y - a.point.y || 0);
  cursor.replaceChildren(
    svg("path", { d: `M${frame.x(across.place(x))} 0v${frame.height}` }),
    ...rows
      .filter(({ point }) => Number.isFinite(point.y))
      .map(({ line, point }) =>
        svg("circle", {
          cx: frame.x(across.place(point.x)),
          cy: frame.y(up.place(point.y)),
          r: 3.5,
          style: `fill: ${line.colour}`,
        }),
      ),
  );
  const corner = frame.corner();
  showTooltip(
    { clientX: corner.x + frame.x(across.place(wanted)), clientY: corner.y + height },
    html("h4", {}, whereText(x)),
    html(
      "table",
      {},
      rows.map((row) =>
        html(
          "tr",
          { class: `${covers(row.point, x) ? "" : "elsewhere"} ${row === closest ? "closest" : ""}` },
          html("td", {}, swatch(row.line.colour), row.line.label),
          html("td", { class: "value" }, (row.point.isEstimate ? "≈ " : "") + numberText(row.point.y)),
          html("td", { class: "remark" }, remarkOn(row.point, x)),
        ),
      ),
    ),
    extremesOf(closest.point),
    closest.line.odd
      .filter(({ kind, step }) => kind === "highest" || kind === "lowest" || (kind === "spike" && holds(closest.point, step)))
      .map((odd) => html("p", { class: "odd" }, oddRankText(odd))),
    lines.length > rows.length && html("p", {}, `The ${rows.length} nearest of ${lines.length}`),
  );
  return x;
}

/**
 * The x of the next point to the right, or to the left for a `way` of -1, among those that the chart shows.
 * @type {(lines: Line[], across: Scale, from: number, way: number) => number}
 */
function nextFrom(lines, across, from, way) {
  const all = lines.flatMap(({ points, broken }) => [...points, ...broken]);
  const ahead = all.filter(({ x }) => (x - from) * way > 0 && Math.abs(across.place(x) - 0.5) <= 0.5);
  return ahead.length ? rangeOf(ahead.map(({ x }) => x))[Number(way < 0)] : from;
}

/**
 * The cursor follows the pointer, or the keys while `holder` has the focus. `zoom` takes a range, or nothing to zoom out.
 * @type {(holder: HTMLElement, frame: Frame, across: Scale, up: Scale, lines: Line[], zoom: (ends: number[]) => void) => void}
 */
export function addReadout(holder, frame, across, up, lines, zoom) {
  const chart = { frame, across, up, lines, cursor: frame.area.appendChild(svg("g", { class: "cursor" })) };
  let x = across.valueAt(0.5);
  const hide = () => {
    chart.cursor.replaceChildren();
    hideTooltip();
  };
  /** @type {(from: number, way: number) => void} */
  const move = (from, way) => {
    const next = nextFrom(lines, across, from, way);
    x = showValues(chart, Number.isFinite(next) ? next : x, frame.height);
  };
  /** @param {number[]} ends */
  const zoomAndStay = (ends) => {
    carried = { id: holder.id, x };
    zoom(ends);
    if (holder.isConnected) carried = undefined;
  };
  /** @type {Record<string, (() => void) | undefined>} */
  const keys = {
    ArrowLeft: () => move(x, -1),
    ArrowRight: () => move(x, 1),
    Home: () => move(-Infinity, 1),
    End: () => move(Infinity, -1),
    Escape: hide,
    "+": () => zoomAndStay([0, 1].map((end) => (across.valueAt(end) + x) / 2)),
    "-": () => zoomAndStay([]),
  };
  if (carried?.id === holder.id) {
    [x, carried] = [carried.x, undefined];
    queueMicrotask(() => showValues(chart, x, frame.height)); // once the chart is in the page
  }
  holder.addEventListener("keydown", (event) => {
    const act = keys[event.key];
    if (!act || event.altKey || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    act();
  });
  holder.addEventListener("blur", hide);
  // A finger leaves as soon as it is lifted.
  frame.root.addEventListener("pointerleave", (event) => event.pointerType !== "touch" && hide());
  /** @param {PointerEvent} event */
  const follow = (event) => {
    const pointer = frame.pointer(event);
    x = showValues(chart, across.valueAt(pointer.x / frame.width), pointer.y);
  };
  frame.root.addEventListener("pointermove", follow);
  // After the tap has moved the focus, which hides the values of the chart that had it.
  frame.root.addEventListener("click", (event) => frame.root.isConnected && follow(/** @type {PointerEvent} */ (event)));
}
