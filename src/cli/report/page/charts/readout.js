// What the cursor says on a chart of curves. A value is never shown without the step that it is of.
import { firstFrom, smoothingWeight } from "../data/lines.js";
import { html, svg } from "../dom.js";
import { countText, durationText, numberText } from "../format.js";
import { state } from "../state.js";
import { swatch } from "../widgets.js";
import { hideTooltip, showTooltip } from "./tooltip.js";

/** @typedef {import("../data/lines.js").Line} Line */
/** @typedef {import("../data/lines.js").Point} Point */
/** @typedef {import("./scale.js").Scale} Scale */

const MOST_ROWS = 12;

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
    return [elsewhere, `mean of ${countText(seeds ?? 0, "seed")}, from ${numberText(low)} to ${numberText(high)}`]
      .filter(Boolean)
      .join(", ");
  const isSmoothed = smoothingWeight() > 0 && Number.isFinite(sample.value);
  if (sample.count > 1) return `${isSmoothed ? "smoothed, over" : "mean of"} steps ${sample.step} to ${sample.lastStep}`;
  return [
    elsewhere,
    state.x === "time" && `step ${sample.step}`,
    isSmoothed && `smoothed from ${numberText(sample.value)}`,
    low < high && `ranks from ${numberText(low)} to ${numberText(high)}`,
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
    `lowest ${numberText(sample.low)} at step ${sample.lowStep}, highest ${numberText(sample.high)} at step ${sample.highStep}`,
  );

/** @type {(point: Point, x: number) => boolean} */
const covers = ({ x: own, sample }, x) =>
  own === x || (state.x !== "time" && sample !== undefined && sample.step <= x && x <= sample.lastStep);

/** @type {(frame: import("./frame.js").Frame, across: Scale, up: Scale, lines: Line[]) => void} */
export function addReadout(frame, across, up, lines) {
  const cursor = frame.area.appendChild(svg("g", { class: "cursor" }));
  frame.root.addEventListener("pointermove", (event) => {
    const pointer = frame.pointer(event);
    const wanted = across.valueAt(pointer.x / frame.width);
    const x =
      nearest(
        lines.flatMap((line) => pointNear(line, wanted) ?? []),
        wanted,
      )?.x ?? wanted;
    const candidates = lines.flatMap((line) => {
      const point = pointNear(line, x);
      return point ? [{ line, point, distance: Math.abs(frame.y(up.place(point.y)) - pointer.y) || 0 }] : [];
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
    showTooltip(
      event,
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
      lines.length > rows.length && html("p", {}, `The ${rows.length} nearest of ${lines.length}`),
    );
  });
  frame.root.addEventListener("pointerleave", () => {
    cursor.replaceChildren();
    hideTooltip();
  });
}
